"""Write docs/api.md from the docstrings. With --check, only fail if the page is out of date.

griffe parses the source and griffe2md renders it. Signatures come from the imported objects, since
those of the methods and of `Study` exist only at run time.
"""

import inspect
import re
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click
import griffe
import griffe2md
from pydantic import BaseModel

from imvc.bench import Study
from imvc.bench.cli.run import ablate, run, sweep, views
from imvc.datasets import Dataset
from imvc.methods.core.shipped import BUILT_IN

PAGE = Path(__file__).resolve().parent.parent / "docs" / "api.md"
HEADER = """\
<!-- Written by `python .ci/api_page.py`. Edit the docstrings, and not this page. -->

# Python API

These names keep working in later releases. [Experiments](experiments.md#from-python),
[Your own data](own-data.md#from-python) and [Write a method](write-a-method.md) show them in use.

In shapes, N is the number of samples, V of views and K of clusters. B is the batch size, d a view's
number of features, and D the width of a representation.
"""
MODULES = {
    "imvc.bench": "Studies, runs and reports.",
    "imvc.datasets": "Data and masks.",
    "imvc.methods": "The built-in methods, and the base classes of your own.",
    "imvc.methods.needs": "Requirements on the data, to list in a deep method's `needs_of_data`.",
    "imvc.methods.nn": "Networks, losses and the trainer.",
}
# These classes show only the listed members. A built-in method's others implement its base class.
SHOWN_MEMBERS: dict[str, tuple[str, ...]] = dict.fromkeys(BUILT_IN.values(), ()) | {
    "Concur": ("fit_each", "predict", "transform"),
    "Dataset": ("views", "select", "prepared"),
    "SURE": ("other_losses",),
    "Study": (),
}
LINE_LENGTH = 88
LISTS_OF_NAMES = (griffe.DocstringSectionParameters, griffe.DocstringSectionAttributes)
TEMPLATES = griffe2md.prepare_env()


@cache
def parse_module(name: str) -> griffe.Module:
    """Parse a module's source, or its stub if it has one, with numpy-style docstrings."""
    if name == "imvc":  # a namespace package, which has no file
        return griffe.Module(name)
    file = Path(inspect.getfile(import_module(name)))
    if file.with_suffix(".pyi").exists():
        file = file.with_suffix(".pyi")
    package, _, own_name = name.rpartition(".")
    return griffe.visit(
        own_name,
        file,
        file.read_text("utf-8"),
        parent=parse_module(package),
        docstring_parser="numpy",
        docstring_options={"warnings": False},
    )


def definition(module: str, name: str) -> Any:
    """Return the parsed definition of a module's name, following its imports."""
    member = parse_module(module).members[name]
    if isinstance(member, griffe.Alias):
        return definition(*member.target_path.rsplit(".", 1))
    return member


def definition_of(value: Any) -> Any:
    """Return the parsed definition of an imported function or class."""
    return definition(value.__module__, value.__name__)


def call_parameters(value: Any) -> list[inspect.Parameter]:
    """Return a function's or class's parameters, with defaults that read alike on every machine."""
    if inspect.isclass(value) and issubclass(value, BaseModel):
        defaults = value().model_dump(mode="json")  # some come from factories, and some are paths
        if "methods" in defaults:
            defaults["methods"] = [row["method"] for row in defaults["methods"]]
        fields = {}
        for cls in value.__mro__:  # a class's own fields first, where pydantic puts them last
            for name in inspect.get_annotations(cls):
                if name in defaults:
                    fields[name] = defaults[name]
        kind = inspect.Parameter.KEYWORD_ONLY
        return [inspect.Parameter(name, kind, default=x) for name, x in fields.items()]
    parameters = inspect.signature(value).parameters.values()
    return [parameter for parameter in parameters if parameter.name != "self"]


def signature(name: str, value: Any) -> str:
    """Return a code block with the call signature, which has defaults and no annotations."""
    parts: list[str] = []
    for parameter in call_parameters(value):
        if parameter.kind is parameter.KEYWORD_ONLY and not any(x[0] == "*" for x in parts):
            parts.append("*")
        text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        if parameter.default is not parameter.empty:
            # The repr of a function or a bare object holds its address in memory.
            default = repr(parameter.default)
            text += "=..." if default.startswith("<") else f"={default}"
        parts.append(text)
    call = f"{name}({', '.join(parts)})"
    if len(call) > LINE_LENGTH:
        call = f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + ")"
    return f"```python\n{call}\n```\n\n"


def field_descriptions(cls: type) -> dict[str, str]:
    """Return the descriptions of a class's fields, from its own docstrings and its bases'."""
    descriptions = {}
    if cls is Study:  # a field is the flag of the same name, and needs no second description
        for option in [*views.params, *sweep.params, *ablate.params, *run.params]:
            if isinstance(option, click.Option) and option.help:
                descriptions[str(option.name)] = f"As `{option.opts[0]}`. {option.help}"
    for base in reversed(cls.__mro__):
        if not base.__module__.startswith("imvc."):
            continue
        parsed = definition_of(base)
        for name, attribute in parsed.attributes.items():
            if attribute.docstring:
                descriptions[name] = attribute.docstring.value
        for section in parsed.docstring.parsed if parsed.docstring else []:
            if isinstance(section, LISTS_OF_NAMES):
                descriptions |= {item.name: item.description for item in section.value}
    return descriptions


def name_list(title: str, descriptions: dict[str, str]) -> griffe.DocstringSection:
    """Return a docstring section that lists names with their descriptions."""
    items = []
    for name, description in descriptions.items():
        one_line = " ".join(description.split())
        items.append(griffe.DocstringParameter(f"`{name}`", description=one_line))
    return griffe.DocstringSectionParameters(items, title)


def sections_of(parsed: Any, value: Any) -> list[griffe.DocstringSection]:
    """Return the sections of a docstring. For a class, add one on the fields that it leaves out."""
    lists_fields = value is Study or value is Dataset
    sections: list[griffe.DocstringSection] = []
    for section in parsed.docstring.parsed if parsed.docstring else []:
        if isinstance(section, griffe.DocstringSectionReturns):
            text = " ".join(" ".join(item.description.split()) for item in section.value)
            sections.append(griffe.DocstringSectionText(f"**Returns:** {text}"))
        elif not isinstance(section, LISTS_OF_NAMES):
            sections.append(section)
        elif not lists_fields:
            # griffe2md would link attributes and types to anchors that this page does not have.
            descriptions = {item.name: item.description for item in section.value}
            sections.append(name_list(f"{section.kind.value.capitalize()}:", descriptions))
    if lists_fields:
        known = field_descriptions(value)
        fields = {field.name: known.get(field.name, "") for field in call_parameters(value)}
        sections.append(name_list("Fields:", fields))
    elif parsed.is_class and parsed.attributes:  # a field may have a docstring of its own
        fields = {}
        for name, attribute in parsed.attributes.items():
            if attribute.docstring and name in inspect.signature(value).parameters:
                fields[name] = attribute.docstring.value
        if fields:
            sections.append(name_list("Parameters:", fields))
    return sections


def entry(name: str, parsed: Any, value: Any, depth: int) -> str:
    """Return the heading, signature and rendered docstring of one name."""
    text = f"{'#' * depth} `{name}`\n\n"
    is_exception = inspect.isclass(value) and issubclass(value, Exception)
    if not parsed.is_attribute and not is_exception:
        text += signature(parsed.name, value)
    context = griffe2md.prepare_context(parsed)
    template = TEMPLATES.get_template("docstring.md.jinja")
    return text + template.render(context, docstring_sections=sections_of(parsed, value))


def member_entries(name: str, parsed: griffe.Class, cls: type) -> list[str]:
    """Return the entries of the public methods and properties that a class itself defines."""
    public = [member for member in parsed.functions if not member.startswith("_")]
    entries = []
    for member in SHOWN_MEMBERS.get(name, public):
        entries.append(entry(f"{name}.{member}", parsed[member], getattr(cls, member), depth=4))
    return entries


def page() -> str:
    """Return the whole page as Markdown."""
    parts = [HEADER + "\n"]
    for module_name, summary in MODULES.items():
        module = resolve_name(module_name)
        parts.append(f"## {module_name}\n\n{summary}\n\n")
        for name in getattr(module, "__all__", None) or parse_module(module.__name__).functions:
            value = getattr(module, name)
            if inspect.ismodule(value):
                continue
            parsed = definition(module.__name__, name)
            parts.append(entry(name, parsed, value, depth=3))
            if parsed.is_class:
                parts.extend(member_entries(name, parsed, value))
    text = re.sub(r" –\s*?$", "", "".join(parts), flags=re.MULTILINE)  # after a bare name
    return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"


@click.command(help=__doc__)
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if the page differs.")
def main(check: bool) -> None:
    """Write the page, or check it."""
    text = page()
    if not check:
        PAGE.write_text(text, "utf-8", newline="\n")
    elif PAGE.read_text("utf-8") != text:
        sys.exit("docs/api.md is out of date. Run: python .ci/api_page.py")


if __name__ == "__main__":
    main()
