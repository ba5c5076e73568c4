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
    """Import a module of an optional package, or raise an InputError on how to install it.

    Parameters
    ----------
    module
        The module's dotted name.
    extra
        The extra of this project that installs it.
    needed_by
        What needs it, as the subject of the error message.
    """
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
    """Quote an argument for this system's shell.

    Parameters
    ----------
    argument
        One argument of a command.
    """
    if sys.platform != "win32":
        return shlex.quote(argument)
    # cmd knows no single quotes, and list2cmdline quotes for spaces alone.
    quoted = subprocess.list2cmdline([argument])
    is_safe = quoted.startswith('"') or re.fullmatch(r"[\w+=:,./\\-]+", quoted)
    return quoted if is_safe else f'"{quoted}"'


def shell_join(arguments: list[str]) -> str:
    """Join arguments into a command line for this system's shell.

    Parameters
    ----------
    arguments
        The command and its arguments.
    """
    return " ".join(map(shell_quote, arguments))


def path_from(folder: Path, path: Path | str) -> str:
    """Return a path relative to a folder, or the absolute path if it is on another drive.

    Parameters
    ----------
    folder
        The folder to start from.
    path
        The path to reach.
    """
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return Path(path).absolute().as_posix()
