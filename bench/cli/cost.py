"""The `bench cost` command."""

import sys
from typing import Any

import click

from imvc.bench.cli import options


@click.command()
@options.list_option(
    "--methods", "--method", help="Names, plugins or all [hsacc,comp,graph,kmeans]."
)
@options.list_option("--samples", help="The numbers of samples [2000,20000].")
@options.list_option("--counts", help="The numbers of views [2].")
@click.option("--like", metavar="DATASET", help="Whose widths, classes and presets [landuse_21].")
@click.option("--epochs", metavar="N", help="How many to train before extrapolating [3].")
@click.option("--set", multiple=True, metavar="[METHOD.]KEY=VALUE", help="Change a parameter.")
@options.precision
@click.option("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N [auto].")
@click.option("--timeout", metavar="SECONDS", help="Of each short run [600].")
@click.option("--reports", metavar="DIR", help="Where the table and the figure go [reports].")
def cost(**flags: Any) -> None:
    """Measure time and memory against the number of samples and of views, on generated data."""
    from imvc.bench.commands.cost import CostRequest, measure_costs
    from imvc.bench.commands.messages import print_report

    report = measure_costs(CostRequest(**options.given(flags)))
    print_report(report)
    sys.exit(int(report.data["cost"]["outcome"].eq("failed").any()))
