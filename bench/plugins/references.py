"""What the text that names a method means. No other file takes such a text apart."""

from enum import Enum, auto
from typing import NamedTuple

IN_MEMORY = "__main__:"


class Form(Enum):
    """The ways to name a method."""

    NAME = auto()
    """`hsacc`: built in, or an installed entry point."""
    FILE = auto()
    """`path/to/my.py:MyMethod`."""
    MODULE = auto()
    """`package.module:MyMethod`."""
    PROGRAM = auto()
    """`path/to/theirs.toml`, which declares an outside program."""
    MEMORY = auto()
    """`__main__:MyMethod`: a class that only this program or notebook has."""


class Reference(NamedTuple):
    """The parts of a text that names a method."""

    text: str
    """As it was typed."""
    form: Form
    place: str
    """The file, the module or the name."""
    class_name: str = ""
    """Empty where the text names none."""

    @property
    def is_path(self) -> bool:
        """Return whether its place is the path of a file."""
        return self.form in (Form.FILE, Form.PROGRAM)


def parse_reference(text: str) -> Reference:
    """Return the parts of a text that names a method. Nothing is opened or imported."""
    if text.startswith(IN_MEMORY):
        return Reference(text, Form.MEMORY, "__main__", text.removeprefix(IN_MEMORY))
    if text.lower().endswith(".toml"):
        return Reference(text, Form.PROGRAM, text)
    stem, separator, class_name = text.rpartition(".py:")  # a Windows path has a colon too
    if separator:
        return Reference(text, Form.FILE, f"{stem}.py", class_name)
    if text.endswith(".py"):
        return Reference(text, Form.FILE, text)
    return parse_module(text) if ":" in text else Reference(text, Form.NAME, text)


def parse_module(text: str) -> Reference:
    """Return the parts of `module:Class`. An entry point is always that, whatever it looks like."""
    module, _, class_name = text.partition(":")
    return Reference(text, Form.MODULE, module.strip(), class_name.strip())


def without_class(text: str) -> str:
    """Return `my.py` for `my.py:MyMethod`, and any text that names no file as it is."""
    reference = parse_reference(text)
    return reference.place if reference.is_path else text
