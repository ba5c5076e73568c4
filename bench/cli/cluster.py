"""The `bench cluster` command."""

import sys
from typing import Any

import click

from imvc.bench.cli import options


@click.command(cls=options.Grouped)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--clusters", "-k", required=True, metavar="K", help="8, or 2-8 to compare counts.")
@click.option("--method", metavar="NAME", help="Any method or plugin [concur].")
@click.option("--set", multiple=True, metavar="KEY=VALUE", help="Change a parameter; repeatable.")
@options.scaling
@options.views
@click.option("--select", metavar="RULE", help="The checkpoint: agreement or last [agreement].")
@options.tuning
@click.option("--seed", metavar="N", help="[0]")
@click.option("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N [auto].")
@click.option("--out", metavar="DIR", help="Where the results go [reports/clusters/NAME].")
@options.finding_data
@options.reading
def cluster(**flags: Any) -> None:
    """Cluster your own data, with no labels: a file, a folder, or one table per view."""
    from imvc.bench.commands.cluster.clustering import MethodFailedError
    from imvc.bench.commands.cluster.command import ClusterRequest, cluster as run
    from imvc.bench.render.terminal import print_table

    try:
        tables = run(ClusterRequest(**options.given(flags)))
    except MethodFailedError as error:
        click.echo(f"The method failed: {error}", err=True)
        sys.exit(1)
    for table in tables:
        print_table(table)
