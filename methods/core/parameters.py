"""A method's parameters: read from its constructor, and checked against their annotations."""

import dataclasses
import inspect
import sys
from contextlib import suppress
from functools import cache
from numbers import Real
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from pydantic import BeforeValidator, Field, PydanticUserError, TypeAdapter, ValidationError

from imvc.datasets.errors import InputError

Count = Annotated[int, Field(ge=1)]
"""The type of a parameter that is an integer of at least 1."""
BatchSize = Annotated[int, Field(ge=2)]
"""The type of a batch size, which is at least 2."""
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
"""The type of a parameter that is a finite number above 0."""
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
"""The type of a loss weight: a finite number of at least 0."""
Share = Annotated[float, Field(ge=0, le=1)]
"""The type of a parameter that is a fraction from 0 to 1."""
Widths = Annotated[
    tuple[Count, ...], BeforeValidator(lambda value: (value,) if isinstance(value, int) else value)
]
"""The type of layer widths: a tuple of positive integers. One integer means one layer."""


def constructor_parameters(method: type) -> dict[str, Any]:
    """Return each constructor argument's default, or `inspect.Parameter.empty` if it has none."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(method).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def annotation_of(method: type, name: str) -> Any:
    """Return one parameter's type, or Any if it has none that can be resolved.

    Each is resolved alone, so that an unresolvable annotation affects no other.
    """
    owners: Any = [method.__init__]  # type: ignore[misc]
    if dataclasses.is_dataclass(method):
        owners = method.__mro__
    for owner in owners:
        if name in (annotations := inspect.get_annotations(owner)):
            scope = getattr(sys.modules.get(owner.__module__), "__dict__", {})
            holder = SimpleNamespace(__annotations__={name: annotations[name]})
            with suppress(NameError):  # imported only for type checkers
                return get_type_hints(holder, scope, include_extras=True)[name]
    return Any


@cache
def validator(method: type, name: str) -> TypeAdapter[Any] | None:
    """Return the pydantic validator for a parameter's type, or None if it cannot have one."""
    annotation = annotation_of(method, name)
    try:
        return None if annotation is Any else TypeAdapter(annotation)
    except PydanticUserError:
        return None  # a type that pydantic cannot validate


def check_parameter(method: type, name: str, value: Any) -> Any:
    """Return `value` in the parameter's type, or raise an InputError that says what is allowed."""
    if value is constructor_parameters(method).get(name, ...):
        return value  # as in `k: int = None`, a default need not fit its own annotation
    refusal = f"{method.__name__}'s {name} cannot be {value!r}"
    if adapter := validator(method, name):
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
