"""Progress on stderr: bars on a terminal, and a line per run everywhere."""

import time
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from statistics import fmean
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from imvc.bench.plan.spec import RunSpec
from imvc.bench.plan.values import format_settings

_SECONDS_BETWEEN_LOG_LINES = 30


def run_name(spec: RunSpec) -> str:
    settings = spec.settings
    changes = f" ({format_settings(settings.overrides)})" if settings.overrides else ""
    return (
        f"{settings.method.name}{changes} on {spec.dataset}, rate {spec.rate:g}, seed {spec.seed}"
    )


def _kind(spec: RunSpec) -> tuple[str, str]:
    """Runs of one kind take about equally long."""
    return spec.settings.method.name, spec.data_hash


class RunProgress:
    def __init__(self, specs: Iterable[RunSpec], bars: bool) -> None:
        self._waiting = Counter(map(_kind, specs))
        self._total = self._waiting.total()
        self._durations: dict[tuple[str, str], list[float]] = {}
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[remark]}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            disable=not (bars and self._console.is_terminal),
        )
        self._runs = self._bars.add_task("runs", total=self._total, remark="")
        self._epochs = self._bars.add_task("epochs", total=None, remark="")

    def __enter__(self) -> Self:
        if not self._bars.disable:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def start(self, spec: RunSpec) -> None:
        self._spec, self._started = spec, time.monotonic()
        self._logged = self._started
        self._waiting[_kind(spec)] -= 1
        self._bars.remove_task(self._epochs)
        total = spec.settings.epochs
        self._epochs = self._bars.add_task("epochs", total=total, remark=run_name(spec))

    def epoch(self, epoch: int) -> None:
        now, total = time.monotonic(), self._spec.settings.epochs
        elapsed = now - self._started
        expected = elapsed * max(total / max(epoch, 1), 1) if total else elapsed
        left = self._time_left({_kind(self._spec): [expected]}, expected - elapsed)
        self._bars.update(self._epochs, completed=epoch)
        self._bars.update(self._runs, remark=left)
        if self._bars.disable and now - self._logged > _SECONDS_BETWEEN_LOG_LINES:
            self._logged = now
            self._say(f"  {run_name(self._spec)}: epoch {epoch}/{total or '?'}, {left}")

    def finish(self, row: dict[str, Any]) -> None:
        elapsed = time.monotonic() - self._started
        self._durations.setdefault(_kind(self._spec), []).append(elapsed)
        self._bars.update(self._runs, advance=1, remark=self._time_left({}, 0))
        done = self._total - self._waiting.total()
        left = f"; {self._time_left({}, 0)}" if done < self._total else ""
        self._say(f"[{done}/{self._total}] {run_name(self._spec)}: {_outcome(row)}{left}")

    def _time_left(self, guesses: dict[tuple[str, str], list[float]], current: float) -> str:
        means = {kind: fmean(times) for kind, times in (guesses | self._durations).items()}
        unknown = fmean(means.values())
        seconds = current + sum(n * means.get(kind, unknown) for kind, n in self._waiting.items())
        return f"about {timedelta(seconds=round(seconds))} left"

    def _say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)


def _outcome(row: dict[str, Any]) -> str:
    if row["status"] == "ok":
        return f"ACC {100 * row['acc']:.2f} in {row['fit_seconds']:.1f} s"
    return f"{'n/a' if row['status'] == 'unsupported' else 'FAILED'} ({row['error']})"
