"""Options that several commands share. One that is not given is None, and keeps its default."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*options: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def list_option(*names: str, help: str) -> Decorator:
    """A comma-separated list. Given twice, the lists are joined, so neither is lost."""
    return click.option(
        *names,
        multiple=True,
        metavar="LIST",
        help=help,
        callback=lambda _context, _option, values: ",".join(values) if values else None,
    )


def flag(name: str, help: str) -> Decorator:
    return click.option(name, is_flag=True, default=None, help=help)


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


finding_data = together(
    click.option("--data-dir", metavar="DIR", help="Where datasets are [BENCH_DATA_DIR, or data]."),
    flag("--offline", "Never download [BENCH_OFFLINE=1]."),
)
folders = together(
    click.option("--results", metavar="DIR", help="The store of runs [results]."),
    click.option("--reports", metavar="DIR", help="Where tables and figures go [reports]."),
)
select = click.option(
    "--select",
    type=click.Choice(["last", "best"], case_sensitive=False),
    help="The last epoch, or the best checkpoint by the labels [last].",
)
training = together(
    list_option(
        "--datasets",
        "--dataset",
        help="Names, or `paper` for Table 1's five [those of the five on disk, or noisy_digits].",
    ),
    list_option("--rates", "--rate", help="Missing rates [0.3,0.5,0.7 for run, otherwise 0.5]."),
    list_option("--seeds", "--seed", help="Seeds, as in 0,1,2 [0-4]."),
    click.option("--mask", metavar="NAME", help="sample, entry, anchor or hsacc [sample]."),
    list_option("--views", help="The views to use, counted from 0 [the dataset's usual ones]."),
    click.option(
        "--scaling",
        metavar="NAME",
        help="none, standard, minmax or minmax_view, for all methods [each method's own].",
    ),
    click.option(
        "--set", multiple=True, metavar="[METHOD.]KEY=VALUE", help="Change a parameter; repeatable."
    ),
    finding_data,
    folders,
    click.option("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N [auto]."),
    flag("--dry-run", "List the runs and which are stored, and stop."),
    flag("--force", "Train stored runs again."),
    flag("--debug", "Stop at a method's error with its traceback; breakpoint() works."),
)
