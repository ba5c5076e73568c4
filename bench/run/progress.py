"""Show progress on stderr: bars on a terminal, and a line per run everywhere."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

from imvc.bench.plan.checkpoints import PEAK, Rule
from imvc.bench.plan.parsing import format_rate, format_settings
from imvc.bench.plan.run_spec import RunSpec

_SECONDS_BETWEEN_LOG_LINES = 30


def run_name(spec: RunSpec) -> str:
    """Return how messages name a run."""
    settings = spec.settings
    rate = format_rate(f"{spec.rate:g}", spec.holdout)
    changes = f" ({format_settings(settings.overrides)})" if settings.overrides else ""
    return f"{settings.method.name}{changes} on {spec.dataset}, rate {rate}, seed {spec.seed}"


def _kind(spec: RunSpec) -> tuple[str, str]:
    """Return a run's method and data. Runs that share both take about equally long."""
    return spec.settings.method.name, spec.data_hash


def _outcome(row: dict[str, Any], rule: Rule) -> str:
    """Return a run's outcome as text: its ACC and time, or why it has none."""
    if row["status"] == "ok":
        return f"ACC {100 * row[rule.columns['acc']]:.2f} in {row['fit_seconds']:.1f} s"
    return f"{'n/a' if row['status'] == 'unsupported' else 'FAILED'} ({row['error']})"


@dataclass
class _Running:
    """The progress bar and the timing of a run that is under way."""

    bar: TaskID
    started: float
    logged: float
    first_seen: tuple[float, int] | None = None
    """The time and number of the first epoch reported. Start-up time comes before it."""
    expected: float | None = None
    """The run's total seconds, extrapolated from its epochs so far."""


class RunProgress:
    """Shows the progress of a set of runs, their outcomes, and the time left."""

    def __init__(
        self,
        specs: Iterable[RunSpec],
        workers: int,
        bars: bool,
        rule: Rule = PEAK,
        is_brief: bool = False,
    ) -> None:
        """Prepare to show these runs.

        Parameters
        ----------
        specs
            The runs to be made.
        workers
            The number of runs that are made at a time.
        bars
            Whether to draw bars, if stderr is a terminal.
        rule
            Chooses the checkpoint whose score is shown, as in the table that follows.
        is_brief
            Whether only failures get a line each. A log then gets a count now and then.
        """
        self._is_brief = is_brief
        self._count_logged_at = time.monotonic()
        self._rule = rule
        self._waiting = Counter(map(_kind, specs))
        self._workers = workers
        self._total = self._waiting.total()
        self._done = 0
        self._running: dict[RunSpec, _Running] = {}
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
        self._overall_bar = self._bars.add_task("runs", total=self._total, remark="")

    def __enter__(self) -> Self:
        """Start drawing the bars."""
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Remove the bars."""
        if not self._bars.disable:
            self._bars.stop()

    def start(self, spec: RunSpec) -> None:
        """Mark a run as started, and add its bar."""
        self._waiting[_kind(spec)] -= 1
        bar = self._bars.add_task("epochs", total=spec.settings.epochs, remark=run_name(spec))
        self._running[spec] = _Running(bar, time.monotonic(), time.monotonic())

    def epoch(self, spec: RunSpec, epoch: int) -> None:
        """Update a run's bar and the time left. Without bars, log the epoch now and then."""
        run = self._running[spec]
        now = time.monotonic()
        total = spec.settings.epochs
        if epoch and total:
            run.first_seen = run.first_seen or (now, epoch)
            since, first = run.first_seen
            if epoch > first:
                run.expected = (now - since) / (epoch - first) * total
        self._bars.update(run.bar, completed=epoch)
        self._bars.update(self._overall_bar, remark=self._time_left())
        if self._bars.disable and now - run.logged > _SECONDS_BETWEEN_LOG_LINES:
            run.logged = now
            self._print(f"  {run_name(spec)}: epoch {epoch}/{total or '?'}", self._time_left())

    def put_back(self, spec: RunSpec) -> None:
        """Mark a started run as waiting, because it will start again."""
        self._bars.remove_task(self._running.pop(spec).bar)
        self._waiting[_kind(spec)] += 1

    def finish(self, spec: RunSpec, row: dict[str, Any]) -> None:
        """Mark a run as finished, and print the outcome that its `row` records."""
        run = self._running.pop(spec)
        self._bars.remove_task(run.bar)
        # The first runs also wait for the imports, which the later ones do not.
        is_early = self._done < self._workers
        elapsed = row.get("fit_seconds", 0) if is_early else time.monotonic() - run.started
        self._durations.setdefault(_kind(spec), []).append(elapsed)
        self._done += 1
        left = self._time_left() if self._done < self._total else ""
        self._bars.update(self._overall_bar, advance=1, remark=left)
        count = f"[{self._done}/{self._total}]"
        if not self._is_brief or row["status"] == "failed":
            self._print(f"{count} {run_name(spec)}: {_outcome(row, self._rule)}", left)
        elif (
            self._bars.disable
            and time.monotonic() - self._count_logged_at > _SECONDS_BETWEEN_LOG_LINES
        ):
            self._count_logged_at = time.monotonic()
            self._print(f"{count} done", left)

    def _time_left(self) -> str:
        """Return the estimated time left as text, which is empty until there is an estimate."""
        means = {_kind(spec): run.expected for spec, run in self._running.items() if run.expected}
        means |= {kind: fmean(times) for kind, times in self._durations.items()}
        if not means:
            return ""
        fallback = fmean(means.values())  # for a kind of run that has not been timed
        now = time.monotonic()
        current = []
        for spec, run in self._running.items():
            expected = run.expected or means.get(_kind(spec), fallback)
            current.append(max(0, expected - (now - run.started)))
        waiting = sum(count * means.get(kind, fallback) for kind, count in self._waiting.items())
        seconds = max([(waiting + sum(current)) / self._workers, *current])
        return f"about {timedelta(seconds=round(seconds))} left"

    def _print(self, *parts: str) -> None:
        """Print the non-empty parts on one line."""
        self._console.print("; ".join(filter(None, parts)), soft_wrap=True)


@contextmanager
def counting_fits(total: int) -> Iterator[Callable[[], None]]:
    """Show the progress of `total` fits, and yield the function to call after each."""
    console = Console(stderr=True)
    logged = time.monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        fits = bar.add_task("fits", total=total)

        def count() -> None:
            """Advance the bar on a terminal. Elsewhere, log the count now and then."""
            nonlocal logged
            bar.advance(fits)
            if bar.disable and time.monotonic() - logged > _SECONDS_BETWEEN_LOG_LINES:
                logged = time.monotonic()
                console.print(f"[{bar.tasks[0].completed:.0f}/{total}] fits done")

        yield count
