"""What differs between installations: optional packages, shells and drives."""

import os
import re
import shlex
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from imvc.datasets.errors import InputError


def import_optional(module: str, extra: str, needed_by: str) -> ModuleType:
    """Import a module of an optional package, or say why `needed_by` cannot be had."""
    package = module.partition(".")[0]
    install = f'pip install ".[{extra}]"'
    if sys.modules.get(package) is None and find_spec(package) is None:
        raise InputError(f"{needed_by} needs {package}. In the checkout, install it: {install}")
    try:
        return import_module(module)
    except Exception as error:  # a clash of versions raises anything
        raise InputError(
            f"{needed_by} needs {package}, which is installed but cannot be imported "
            f"({type(error).__name__}: {error}). In the checkout, this installs versions that work "
            f"together: {install}"
        ) from None


def shell_quote(argument: str) -> str:
    """Return an argument as it is typed into this system's shell."""
    if sys.platform != "win32":
        return shlex.quote(argument)
    # cmd knows no single quotes, and list2cmdline quotes for spaces alone.
    quoted = subprocess.list2cmdline([argument])
    is_safe = quoted.startswith('"') or re.fullmatch(r"[\w+=:,./\\-]+", quoted)
    return quoted if is_safe else f'"{quoted}"'


def shell_join(arguments: list[str]) -> str:
    return " ".join(map(shell_quote, arguments))


def path_from(folder: Path, path: Path | str) -> str:
    """Return the way from a folder to a path, or the whole path if it is on another drive."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return Path(path).absolute().as_posix()
