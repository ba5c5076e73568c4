"""The `bench` command. Commands import what they need when they run, so `--help` is instant."""

import codecs
import gc
import io
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import click

from imvc.bench.cli import (
    check,
    cluster,
    cost,
    data,
    leaderboard,
    listing,
    merge,
    paper,
    plot,
    report,
    reproduce,
    run,
    score,
)

_ASCII_SIGNS = {
    "≈": "~",
    "↓": "v",
    "✓": "x",
    "−": "-",
    "λ": "lambda",
    "₁": "1",
    "₂": "2",
    "₃": "3",
    "₄": "4",
    "≥": ">=",
    "≤": "<=",
}


def _replace_with_ascii(error: Any) -> tuple[str, int]:
    """Replace the characters that a stream cannot encode: our signs by ASCII, others by escapes."""
    text = "".join(
        _ASCII_SIGNS.get(letter, letter) for letter in error.object[error.start : error.end]
    )
    return text.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error("imvc.plain", _replace_with_ascii)


class _StderrHandler(logging.Handler):
    """A logging handler that prints each bare message to stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print the record's message."""
        # sys.stderr is looked up each time, since the progress bars stand in for it.
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP as Ctrl-C within the block.

    So `kill` and a closed terminal also end the command's programs, and remove its temporary files.
    """

    def stop(number: int, _: object) -> None:
        """Raise a KeyboardInterrupt that carries the signal's number."""
        raise KeyboardInterrupt(number)

    with ExitStack() as stack:
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP
                with suppress(ValueError):  # only the main thread has signals
                    previous = signal.signal(number, stop)
                    stack.callback(signal.signal, number, previous)
        yield


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Make garbage collection rare within the block.

    Collecting takes a third of the time of the imports, and finds no garbage there.
    """
    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class _Bench(click.Group):
    """The top-level command group, which turns expected errors into messages."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Save the arguments as typed, for messages that quote them, and parse them."""
        ctx.meta["arguments"] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Set up the output and run the command. Report an expected error without a traceback."""
        from imvc.datasets.errors import InputError, Question

        if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe has no ≈ or ✓
            sys.stdout.reconfigure(errors="imvc.plain")
        log = logging.getLogger("imvc")
        log.handlers = [_StderrHandler()]
        log.propagate = False
        log.setLevel(logging.INFO)
        try:
            with _stopping_cleanly(), _seldom_collecting():
                return super().invoke(ctx)
        except Question as question:
            from imvc.bench.cli.questions import answer

            click.echo(f"Error: {answer(question, ctx.meta['arguments'])}", err=True)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(
                f"Error: {error}. Put that right; the same command goes on from here.", err=True
            )
        except MemoryError:
            click.echo("Error: Out of memory. Use fewer features, views or --jobs.", err=True)
        except KeyboardInterrupt as stop:
            click.echo("\nInterrupted. The same command does only what is left.", err=True)
            number = next((x for x in stop.args if isinstance(x, int)), signal.SIGINT)
            ctx.exit(128 + number)
        ctx.exit(2)


@click.group(cls=_Bench, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="imvc-bench")
def main() -> None:
    """Benchmark incomplete multi-view clustering on the same data, masks and scoring.

    Start with: bench run --methods hsacc,comp,kmeans --rates 0.3,0.5,0.7
    """


for command in (
    *run.COMMANDS,
    reproduce.reproduce,
    leaderboard.leaderboard,
    paper.paper,
    report.report,
    plot.plot,
    merge.merge,
    score.score,
    check.check,
    cluster.cluster,
    cost.cost,
    listing.list_,
    data.data,
):
    main.add_command(command)
