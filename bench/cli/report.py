"""The `bench report` command."""

from typing import Any

import click

from imvc.bench.cli import options


@click.command(cls=options.Grouped)
@options.filters
@click.option("--published", is_flag=True, help="Also set our figures beside published ones.")
@options.looks
@options.against
def report(published: bool, **flags: Any) -> None:
    """Redraw every table from the store alone, with index.html and references.bib."""
    from imvc.bench.analysis.contents import ReportRequest
    from imvc.bench.commands.messages import print_report, print_summary
    from imvc.bench.commands.report import draw_report

    request = ReportRequest(**options.given(flags))
    is_everything = request.reference and not (request.datasets or request.methods)
    show = print_summary if is_everything else print_report
    show(draw_report(request, published))
