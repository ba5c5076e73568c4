"""Validation of users' options by pydantic, with one-sentence errors."""

import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from imvc.datasets.errors import InputError, match_name


def split_list(text: str) -> list[str]:
    """Split a comma-separated list, dropping spaces and empty items.

    Parameters
    ----------
    text
        The list, as typed on the command line.
    """
    return [item.strip() for item in text.split(",") if item.strip()]


def listed(parse: Callable[[str], Any]) -> BeforeValidator:
    """Return a validator that also accepts a list as a string, or as its only item.

    Parameters
    ----------
    parse
        The function that turns a string into the list.
    """

    def convert(value: Any) -> Any:
        """Return the value as a list, if it is a string or a single item."""
        if isinstance(value, str):
            return parse(value)
        return [value] if isinstance(value, int | float | Path | type) else value

    return BeforeValidator(convert)


def one_of(known: Iterable[str], what: str) -> AfterValidator:
    """Return a validator that accepts any spelling of a known name.

    Parameters
    ----------
    known
        The allowed names.
    what
        What they name, for the error message.
    """
    return AfterValidator(lambda name: match_name(name, known, what))


class Checked(BaseModel):
    """A frozen model of users' options. Invalid values raise a one-sentence InputError."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **values: Any) -> None:
        """Validate the values, accepting any spelling of their keys."""
        fields = type(self).model_fields
        try:
            super().__init__(**{match_name(key, fields, "key"): v for key, v in values.items()})
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault.get("ctx", {}).get("error")
            if isinstance(cause, InputError):
                raise cause from None
            place = ".".join(str(part) for part in fault["loc"] if str(part).isidentifier())
            if fault["type"] == "missing":
                raise InputError(f"The key '{place}' is missing.") from None
            raise InputError(f"{place} cannot be {fault['input']!r}. {fault['msg']}.") from None

    @classmethod
    def from_toml(cls, path: Path, **defaults: Any) -> Self:
        """Read and validate the options in a TOML file.

        Parameters
        ----------
        path
            The file.
        **defaults
            Values for the keys that the file lacks.
        """
        try:
            return cls(**defaults | tomllib.loads(path.read_text("utf-8-sig")))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"{path} is not valid TOML: {error}. Text needs straight quotes, and a path with "
                "backslashes needs 'single' ones."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
