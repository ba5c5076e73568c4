"""A method's parameters: read from its constructor, and checked against their annotations."""

import dataclasses
import inspect
from functools import cache
from numbers import Real
from typing import Annotated, Any, get_type_hints

from pydantic import BeforeValidator, Field, PydanticUserError, TypeAdapter, ValidationError

from imvc.datasets.errors import InputError

Count = Annotated[int, Field(ge=1)]
BatchSize = Annotated[int, Field(ge=2)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Widths = Annotated[
    tuple[Count, ...], BeforeValidator(lambda value: (value,) if isinstance(value, int) else value)
]


def constructor_parameters(method: type) -> dict[str, Any]:
    """Name → default, which is `inspect.Parameter.empty` for a required argument."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(method).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


@cache
def _adapter(method: type, name: str) -> TypeAdapter[Any] | None:
    owner = method if dataclasses.is_dataclass(method) else method.__init__  # type: ignore[misc]
    try:
        return TypeAdapter(get_type_hints(owner, include_extras=True)[name])
    except (KeyError, NameError, TypeError, PydanticUserError):
        return None  # not annotated, or with a type that only the method can judge


def check_parameter(method: type, name: str, value: Any) -> Any:
    """`value` in the parameter's type, or an InputError that says what is allowed."""
    refusal = f"{method.__name__}'s {name} cannot be {value!r}"
    if adapter := _adapter(method, name):
        try:
            return adapter.validate_python(value)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].replace("Input", "it", 1)
            raise InputError(f"{refusal}: {reason}.") from None
    default = constructor_parameters(method).get(name)
    if isinstance(default, Real) and isinstance(value, str | list):
        raise InputError(f"{refusal}: it should be a value like its default, {default!r}.")
    if type(default) is int and isinstance(value, float) and value.is_integer():
        return int(value)
    return tuple(value) if isinstance(default, tuple) and isinstance(value, list) else value
