"""Options from users, checked by pydantic, with faults told in one sentence."""

import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from imvc.datasets.errors import InputError, match_name


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def listed(parse: Callable[[str], Any]) -> BeforeValidator:
    """A list may also be given as the command line takes it, or as its only item."""

    def convert(value: Any) -> Any:
        if isinstance(value, str):
            return parse(value)
        return [value] if isinstance(value, int | float | Path | type) else value

    return BeforeValidator(convert)


def one_of(known: Iterable[str], what: str) -> AfterValidator:
    return AfterValidator(lambda name: match_name(name, known, what))


class Checked(BaseModel):
    """Values from a user. A fault is an InputError of one sentence."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **values: Any) -> None:
        fields = type(self).model_fields
        try:
            super().__init__(**{match_name(key, fields, "key"): v for key, v in values.items()})
        except ValidationError as error:
            fault = error.errors()[0]
            if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
                raise cause from None
            place = ".".join(str(part) for part in fault["loc"] if str(part).isidentifier())
            if fault["type"] == "missing":
                raise InputError(f"The key '{place}' is missing.") from None
            raise InputError(f"{place} cannot be {fault['input']!r}. {fault['msg']}.") from None

    @classmethod
    def from_toml(cls, path: Path, **defaults: Any) -> Self:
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
