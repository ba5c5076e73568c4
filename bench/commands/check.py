"""`bench check`: test whether a method keeps the contract."""

import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from imvc.bench.metrics import measure
from imvc.bench.plan.settings import resolve
from imvc.bench.plugins.registered import Registered, describe_error
from imvc.bench.run.fit import DeclinedError, fit
from imvc.bench.run.hardware import CPU
from imvc.bench.run.recorder import Fitted
from imvc.bench.run.task import Conditions
from imvc.datasets.catalogue import EMBEDDED
from imvc.datasets.dataset import Dataset
from imvc.datasets.streams import Stream, random_stream

_SAMPLES = 300
_CLASSES = 3
_WIDTHS = (12, 10, 8)
_RATE = 0.3
_LEAST_ARI = 0.1  # random labels stay below 0.03 on these samples


class CheckResult(NamedTuple):
    """The outcome of one check, which is a row of the printed table."""

    check: str
    result: str
    """`pass`, `FAIL`, or `n/a`."""
    detail: str


def _easy_data(n_views: int) -> Dataset:
    """Generate well-separated classes, each with high values in its own features.

    The dataset's name selects a method's small, quick preset.
    """
    rng = random_stream(0, Stream.DATA)
    labels = rng.permutation(_SAMPLES) % _CLASSES
    views = [
        0.7 * (labels[:, None] == np.arange(width) % _CLASSES) + 0.3 * rng.rand(_SAMPLES, width)
        for width in _WIDTHS[:n_views]
    ]
    return Dataset.from_arrays(EMBEDDED, views, labels)


def _verdict(check: str, passed: bool, detail: str) -> CheckResult:
    """Return the result of a check that passed or failed."""
    return CheckResult(check, "pass" if passed else "FAIL", detail)


def check_method(
    method: Registered, changes: Mapping[str, Any], device: str
) -> Iterator[CheckResult]:
    """Fit a method on easy data, and yield the result of each check.

    Parameters
    ----------
    method
        The method to check.
    changes
        The parameters to override.
    device
        The device to offer the method.
    """
    watching = Conditions(device, watches_input=True)
    fits: dict[Dataset, Fitted] = {}

    def trial(
        data: Dataset, conditions: Conditions = watching
    ) -> tuple[CheckResult, Fitted | None]:
        """Fit the method once. Return the result of the check, and the fit if it succeeded."""
        check = f"One label per sample, on {len(data.views)} views"
        settings = resolve(method, data, changes)
        mask = data.masked("sample", _RATE, 0)
        try:
            fitted = fit(settings, data.views, mask, _CLASSES, 0, conditions, random_state=0)
        except DeclinedError as reason:
            return CheckResult(check, "n/a", f"as declared: {reason}"), None
        except (Exception, SystemExit) as error:
            return _verdict(check, False, describe_error(error, method.sources)), None
        return _verdict(check, True, ""), fitted

    for data in map(_easy_data, (2, 3)):
        verdict, fitted = trial(data)
        if fitted:
            fits[data] = fitted
        yield verdict
    if not fits:
        yield _verdict("Runs on two or three views", False, "so nothing more can be checked")
        return
    data, first = next(iter(fits.items()))
    _, again = trial(data)
    same = again is not None and np.array_equal(again.answer.labels, first.answer.labels)
    yield _verdict("Repeats under one seed", same, "" if same else "seed it all from random_state")
    changed = any(fitted.changed_input for fitted in fits.values())
    advice = "copy before writing" if changed else ""
    yield _verdict("Leaves its input unchanged", not changed, advice)
    scores = [measure(data.classes, fitted.answer.labels) for data, fitted in fits.items()]
    worst = min(scores, key=lambda each: each["ari"])
    detail = f"ACC {100 * worst['acc']:.0f}, ARI {100 * worst['ari']:.0f}"
    if method.name == "random":
        yield _verdict("Stays at chance, as it should", worst["ari"] < _LEAST_ARI, detail)
    else:
        yield _verdict("Beats chance on easy data", worst["ari"] > _LEAST_ARI, detail)
    if "imvc.methods.nn" in sys.modules and first.losses:
        yield from _check_replays(partial(trial, data, Conditions(CPU)))


def _check_replays(trial: Callable[[], tuple[CheckResult, Fitted | None]]) -> Iterator[CheckResult]:
    """Compare a training under simulated CUDA graphs with a plain one, if it asks for graphs."""
    from imvc.methods.nn.simulation import simulating

    check = "Trains the same when a GPU replays its steps"
    advice = "Make the step steady, or do not ask for replays"
    with simulating(replays=True) as simulation:
        verdict, replayed = trial()
    if not simulation.captures:
        return
    if replayed is None:
        yield _verdict(check, False, f"{verdict.detail}. {advice}")
        return
    with simulating(replays=False):
        _, plain = trial()
    expected = plain.losses if plain else {}
    differing = [
        epoch for epoch, losses in replayed.losses.items() if losses != expected.get(epoch)
    ]
    detail = f"its losses differ from epoch {differing[0]}. {advice}" if differing else ""
    yield _verdict(check, not differing, detail)
