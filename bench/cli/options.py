"""Options that several commands share. One that is not given is None, and keeps its default."""

import sys
from collections.abc import Callable
from typing import Any

import click

from imvc.bench.metrics import METRICS
from imvc.bench.plan.checkpoints import DEFAULT_RULE, RULES

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_GROUPS = {
    "Choosing without labels": "select tune tune_fraction",
    "Folders": "results reports out data_dir offline",
    "Tables": "metrics metric decimals no_spread no_marks cite against published",
    "Running": "dry_run verify force debug device jobs threads timeout precision compile scheduler "
    "shard max_runs",
    "Reading your own data": "labels variables samples_in id_column trust_ids loose_ids trim_ids "
    "header delimiter decimal encoding prepare fill zeros_missing mask_file max_gb",
}


class Grouped(click.Command):
    """A command whose help lists its options under headings, its own first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the options' help, with a section for each heading."""
        heading_of: dict[str, str] = {}
        for heading, names in _GROUPS.items():
            heading_of |= dict.fromkeys(names.split(), heading)
        groups: dict[str, list[tuple[str, str]]] = {x: [] for x in ("Options", *_GROUPS)}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                groups[heading_of.get(str(parameter.name), "Options")].append(record)
        for heading, records in groups.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def exit_after(failures: int) -> None:
    """Report the number of failed runs and exit with status 1, if there are any."""
    if failures:
        click.echo(f"{failures} of the runs failed. The same command tries them again.", err=True)
        sys.exit(1)


def _combine(*options: _Decorator) -> _Decorator:
    """Combine option decorators into one, which keeps their order in the help."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        """Add all the options to a command."""
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def list_option(*names: str, help: str) -> _Decorator:
    """Return an option that takes a comma-separated list. If repeated, its lists are joined."""
    return click.option(
        *names,
        multiple=True,
        metavar="LIST",
        help=help,
        callback=lambda _context, _option, values: ",".join(values) if values else None,
    )


def flag(name: str, help: str) -> _Decorator:
    """Return a boolean option that is None when it is not given."""
    return click.option(name, is_flag=True, default=None, help=help)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given, with `set` parsed into a dictionary."""
    from imvc.bench.plan.parsing import parse_value, split_assignment

    typed = {name: value for name, value in options.items() if value not in (None, ())}
    if "set" in typed:
        changes = [split_assignment(text, "--set epochs=100") for text in typed["set"]]
        typed["set"] = {key: parse_value(value) for key, value in changes}
    return typed


finding_data = _combine(
    click.option("--data-dir", metavar="DIR", help="Where datasets are [BENCH_DATA_DIR, or data]."),
    flag("--offline", "Never download [BENCH_OFFLINE=1]."),
)
folders = _combine(
    click.option("--results", metavar="DIR", help="The store of runs [results]."),
    click.option("--reports", metavar="DIR", help="Where tables and figures go [reports]."),
)
select = click.option(
    "--select",
    type=click.Choice(list(RULES), case_sensitive=False),
    help=f"Show each run {'; or '.join(r.caption for r in RULES.values())} [{DEFAULT_RULE}].",
)
tuning = _combine(
    click.option("--tune", metavar="N", help="Choose among N settings, without labels [1]."),
    click.option("--tune-fraction", metavar="F", help="The share of the epochs in a trial [1]."),
)
mask = click.option(
    "--mask",
    metavar="NAME",
    help="sample, entry, anchor, mar, mnar, hsacc or given [sample; given if views are missing].",
)
views = list_option("--views", help="The views to use, counted from 0, or `all` [the usual ones].")
holdout = click.option(
    "--holdout",
    metavar="SHARE",
    help="Fit without this share of the samples, and score them by the method's predict [0].",
)
scaling = click.option(
    "--scaling",
    metavar="NAME",
    help="none, standard, standard_view, minmax, minmax_view, log1p or unit [the method's].",
)
precision = click.option(
    "--precision",
    type=click.Choice(["float32", "tf32", "bf16"], case_sensitive=False),
    help="Of the deep methods' linear layers; part of a run's id [float32].",
)
reading = _combine(
    click.option("--labels", metavar="NAME", help="The variable, column or table of the labels."),
    list_option("--variables", help="The variables or tables that are the views."),
    click.option("--samples-in", type=click.Choice(["rows", "columns"]), help="How samples lie."),
    click.option("--id-column", metavar="NAME", help="The column of sample ids, or `none`."),
    flag("--trust-ids", "Join tables even where their ids look misspelt."),
    flag("--loose-ids", "Join ids that differ only in case, separators or leading zeros."),
    flag("--trim-ids", "Join ids that are other ids with a suffix."),
    click.option("--header", type=click.Choice(["yes", "no"]), help="Whether tables have one."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark in tables."),
    click.option("--delimiter", metavar="CHAR", help="Between values: a character, tab or space."),
    click.option("--encoding", metavar="NAME", help="Of tables without a byte-order mark [utf-8]."),
    click.option(
        "--prepare",
        type=click.Choice(["auto", "none", "lsi", "log_cpm"]),
        help="Of each view, for every method [auto: lsi for sparse counts, log_cpm for others].",
    ),
    click.option(
        "--fill", type=click.Choice(["median", "mean"]), help="For single values [median]."
    ),
    flag("--zeros-missing", "A row of zeros is a missing view."),
    click.option("--mask-file", metavar="FILE", help="Presence matrices, for --mask given."),
    click.option("--max-gb", metavar="N", help="The most data that a file may declare [16]."),
)
looks = _combine(
    list_option("--metrics", help="Those that tables show; the first ranks [acc,nmi,ari]."),
    click.option("--decimals", metavar="N", help="Of the scores in tables [2]."),
    flag("--no-spread", "Leave the standard deviations out of tables."),
    flag("--no-marks", "Leave out the marks, except those of doubtful numbers."),
    flag("--cite", "Put \\cite keys into the LaTeX tables, and write references.bib."),
)
against = click.option(
    "--against", metavar="METHOD", help="Test all rows against this one [the best]."
)
dry_run = flag("--dry-run", "Count the runs and their likely time, and stop.")
machines = _combine(
    click.option("--device", metavar="LIST", help="auto, cpu, cuda or cuda:0,cuda:1 [auto]."),
    click.option(
        "--jobs",
        metavar="N",
        envvar="BENCH_JOBS",
        help="Runs at a time, in worker processes [auto: what the cores and memory can feed].",
    ),
    click.option("--threads", metavar="N", help="Of each run; more can move its score [1]."),
    click.option("--timeout", metavar="SECONDS", help="Fail a run that takes longer."),
    click.option("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask cluster."),
)
training = _combine(
    list_option(
        "--datasets",
        "--dataset",
        help="Names, paths, board, suite or paper [paper's in the data folder, or noisy_digits].",
    ),
    list_option("--rates", "--rate", help="Missing rates [0.3,0.5,0.7 for run, otherwise 0.5]."),
    list_option("--seeds", "--seed", help="Seeds, as in 0,1,2 [0-4]."),
    mask,
    views,
    holdout,
    scaling,
    click.option(
        "--set", multiple=True, metavar="[METHOD.]KEY=VALUE", help="Change a parameter; repeatable."
    ),
    list_option("--snapshots", help="Epochs whose embeddings and scores are kept, for plots."),
    select,
    tuning,
    click.option("--config", metavar="FILE", help="A study file, or a shipped study's name."),
    finding_data,
    folders,
    machines,
    precision,
    flag("--compile", "Pass the training steps through torch.compile."),
    click.option("--shard", metavar="I/N", help="Make only this part of the runs, for job arrays."),
    click.option("--max-runs", metavar="N", help="Refuse a study with more runs [100000]."),
    dry_run,
    flag("--reference", "Take a shipped run wherever one has the same id; train the rest."),
    flag("--force", "Train stored runs again."),
    flag("--debug", "Stop at a method's error with its traceback; breakpoint() works."),
    looks,
    reading,
)
metric = click.option(
    "--metric",
    type=click.Choice(METRICS, case_sensitive=False),
    help="The score that figures show [acc].",
)
filters = _combine(
    list_option("--methods", "--method", help="Only these methods."),
    list_option("--datasets", "--dataset", help="Only these datasets."),
    list_option("--rates", "--rate", help="Only these rates."),
    list_option("--seeds", "--seed", help="Only these seeds."),
    click.option("--mask", metavar="NAME", help="Only this mask."),
    list_option("--views", help="Only runs on these views, or on `all` of their dataset's."),
    click.option("--holdout", metavar="SHARE", help="Only runs that held this share out; 0: none."),
    click.option(
        "--set", multiple=True, metavar="[METHOD.]KEY=VALUE", help="Only runs with this value."
    ),
    click.option("--config", metavar="FILE", help="Only this study, in its own folder."),
    flag("--reference", "Add the shipped runs of the same data, masks and rates."),
    select,
    folders,
)
