"""Parsing and formatting of the lists and values that are typed on a command line."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, Literal

from imvc.datasets.checked import split_list
from imvc.datasets.errors import InputError

_LONGEST_RANGE = 10_000


def parse_integers(text: str, what: str) -> list[int]:
    """Parse integers and ranges: `0-2,7` gives [0, 1, 2, 7]. `what` names them in errors."""
    numbers: list[int] = []
    for item in split_list(text) or [text]:
        span = re.fullmatch(r"(\d{1,9})(?:\s*[-–]\s*(\d{1,9}))?", item)
        if span is None or not 0 <= int(span[2] or span[1]) - int(span[1]) < _LONGEST_RANGE:
            raise InputError(
                f"Cannot read '{item}' among the {what}. Give whole numbers from 0, or rising "
                f"ranges of up to {_LONGEST_RANGE}, as in 1,2,3 or 1-5."
            )
        numbers += range(int(span[1]), int(span[2] or span[1]) + 1)
    return numbers


def parse_views(text: str) -> list[int] | Literal["all"]:
    """Return the views that `--views` names: their indices, or "all"."""
    if text.strip().lower() == "all":
        return "all"
    try:
        return parse_integers(text, "views")
    except InputError as error:
        raise InputError(f"{error} For every view, write all by itself.") from None


def parse_rates(text: str) -> list[float]:
    """Parse rates and first:last:step ranges: `0.1:0.5:0.2,0.9` gives [0.1, 0.3, 0.5, 0.9]."""
    rates: list[float] = []
    for item in split_list(text) or [text]:
        try:
            first, *rest = map(float, item.split(":"))
            last, step = rest or (first, 1)
            count = math.floor((last - first) / step + 1e-9) + 1
        except (ValueError, ArithmeticError):
            count = 0
        if not 0 < count <= _LONGEST_RANGE:
            ends = re.fullmatch(r"([\d.]+)\s*(?:[-–:]|to)\s*([\d.]+)", item)
            raise InputError(
                f"Cannot read the rates '{text}'. Give shares between 0 and 1, as in 0.3,0.5, or "
                f"first:last:step, as in {':'.join(ends.groups()) if ends else '0.1:0.9'}:0.2."
            )
        rates += [first + index * step for index in range(count)]
    return rates


def parse_shard(value: Any) -> tuple[int, int]:
    """Parse a shard, such as `2/8`, into its index and the number of shards.

    Job arrays count from 0 or from 1, so 0/8 and 8/8 are the same shard.
    """
    text = "/".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    shard = re.fullmatch(r"(\d{1,9}) ?/ ?([1-9]\d{0,8})", text.strip())
    if shard is None or int(shard[1]) > int(shard[2]):
        raise InputError(f"Cannot read the shard '{text}'. Write i/n with i up to n, as in 2/8.")
    count = int(shard[2])
    return int(shard[1]) % count, count


def parse_value(text: str) -> Any:
    """Parse a parameter's value, or return the text if it is nothing else.

    A value is a number, true, false, none, a list (`1,2` or `[1,2]`), or a JSON string or object.
    """
    text = text.strip()
    words = {"true": True, "false": False, "none": None, "null": None}
    if text.lower() in words:
        return words[text.lower()]
    for parse in (int, float):
        try:
            if math.isfinite(number := parse(text)):
                return number
        except ValueError:
            pass
    if text[:1] in ('"', "{"):
        try:
            return json.loads(text)
        except ValueError:
            return text
    if len(_split_outside_brackets(text)) > 1:
        return parse_values(text)
    is_bracketed = text[:1] + text[-1:] in ("[]", "()")
    return parse_values(text[1:-1]) if is_bracketed else text


def parse_values(text: str) -> list[Any]:
    """Parse a comma-separated list of values, skipping empty items."""
    return [parse_value(item) for item in _split_outside_brackets(text) if item.strip()]


def _split_outside_brackets(text: str) -> list[str]:
    """Split the text at each comma that is not inside brackets or parentheses."""
    items = [""]
    depth = 0
    for character in text:
        if character in "[(":
            depth += 1
        elif character in "])":
            depth -= 1
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return items


def split_assignment(text: str, example: str) -> tuple[str, str]:
    """Split `key=value` into its two parts. The error for other text shows `example`."""
    key, _, value = text.partition("=")
    if not key.strip() or not value.strip():
        raise InputError(f"Cannot read '{text}'. Write key=value, as in {example}.")
    return key.strip(), value


def format_value(value: Any) -> str:
    """Format a value as the text that `parse_value` reads back."""
    if isinstance(value, dict):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return f"[{','.join(map(format_value, value))}]"
    is_short = isinstance(value, float) and float(f"{value:.12g}") == value
    return f"{value:.12g}" if is_short else str(value)


def format_rate(rate: str, holdout: float) -> str:
    """Return a rate as text, with the share of held-out samples if there are any."""
    return f"{rate} ({format_percent(holdout)} held out)" if holdout else rate


def format_percent(share: float) -> str:
    """Format a share as a percentage: 0.125 gives `12.5%`."""
    return f"{100 * share:.10g}%"


def format_settings(settings: Mapping[str, Any]) -> str:
    """Format settings as `key=value, key=value`."""
    return ", ".join(f"{key}={format_value(value)}" for key, value in settings.items())
