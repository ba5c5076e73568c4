"""What of a report goes to the terminal."""

from imvc.bench.render.formats.terminal import print_table
from imvc.bench.render.report import Report, Verdict


def print_verdict(verdict: Verdict) -> None:
    print(*verdict.sentences, *verdict.warnings, end="\n\n")


def print_report(report: Report) -> None:
    tables = [item.table for item in report.tables.values() if not item.is_detail]
    if "summary" in report.tables:
        print_verdict(report.verdicts[0])
    for index, table in enumerate(tables):
        if index:
            print()
        print_table(table)
