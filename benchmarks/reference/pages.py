"""The manual's pages that come from the shipped store, and the reports that they link."""

import re
import shutil
import tempfile
from math import isnan
from pathlib import Path

from board import Board, cost_drawing
from findings import Findings
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from imvc.bench.analysis.claims import claims
from imvc.bench.analysis.notes import counted, in_words
from imvc.bench.commands.leaderboard.board import nothing_to_tune
from imvc.bench.commands.reproduce.folder import write_reproduction
from imvc.bench.plan.protocol import VERSION
from imvc.bench.plan.study import TableOptions
from imvc.bench.render import drawings
from imvc.bench.render.markdown import grid
from imvc.bench.render.output_folder import BOOKKEEPING, OutputFolder
from imvc.bench.render.report import Report
from imvc.bench.render.table import styled_table
from imvc.bench.render.tables.ranking import categories_table, standings_table
from imvc.bench.render.tables.reproduction import claims_table
from imvc.bench.render.verdict import loss_sentence, verdict_sentences
from imvc.bench.store.files import write_text
from imvc.bench.store.reference import shipped_runs, shipped_studies

REPORTS = "docs/reports"
REPRODUCTION = "reports/hsacc-paper"
_HEADLINE = re.compile(r"(?<=<!-- board -->\n).*?(?=<!-- /board -->)", re.S)
_OPTIONS = TableOptions(decimals=1)


def _number(value: float | None, form: str = "z.1f") -> str:
    return "–" if value is None or isnan(value) else format(value, form)


def _render(template: str, **values: object) -> str:
    """Fill in a page's template."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "in_words": in_words,
        "counted": counted,
        "number": _number,
        "signed": lambda value: _number(value, "+z.1f"),
        "verdict": verdict_sentences,
        "losses": loss_sentence,
        "nothing_to_tune": nothing_to_tune,
    }
    return environment.get_template(f"{template}.md.jinja").render(version=VERSION, **values)


def pages(checkout: Path) -> dict[Path, str]:
    """Return the text of each generated page, by its path."""
    board = Board()
    found = Findings()
    table = styled_table(standings_table(board.ranking), _OPTIONS)
    by_category = categories_table({name: x.ranking for name, x in board.categories.items()})
    claimed = claims_table(claims(found.reproduction), found.reproduction)
    excerpt = found.excerpt()
    headline = _render(
        "standing", board=board, found=found, excerpt=grid(excerpt), notes=excerpt.all_notes()
    )
    readme = checkout / "README.md"
    return {
        checkout / "docs/leaderboard.md": _render(
            "leaderboard",
            board=board,
            ranks=grid(table),
            notes=table.all_notes(),
            categories=grid(by_category),
        ),
        checkout / "docs/reproduction.md": _render(
            "reproduction", found=found, claims=grid(claimed), claims_note=claimed.notes[0].text
        ),
        readme: _HEADLINE.sub(lambda _: headline, readme.read_text("utf-8")),
    }


def write_shipped_reproduction(folder: Path) -> None:
    """Write what `bench reproduce` gives with no runs of the user's, without its manifest."""
    with tempfile.TemporaryDirectory() as scratch:
        output = OutputFolder(Path(scratch), "")
        write_reproduction(Findings().reproduction, output, "bench reproduce")
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(scratch, folder, ignore=shutil.ignore_patterns(BOOKKEEPING))


def write_pages(checkout: Path) -> None:
    shipped_runs.cache_clear()
    shipped_studies.cache_clear()
    for path, text in pages(checkout).items():
        write_text(path, text)
    write_shipped_reproduction(checkout / REPRODUCTION)
    board = Board()
    by_name = {
        "ranking": drawings.standings(board.ranking),
        "heat_map": drawings.heat_map(board.cells, board.ranking),
        "cost": cost_drawing(board.cells),
    }
    with (
        tempfile.TemporaryDirectory() as scratch,
        Report(OutputFolder(Path(scratch), "")) as report,
    ):
        for name, drawing in by_name.items():
            report.add_figure(name, drawing, command="")
            shutil.copyfile(Path(scratch, f"{name}.png"), checkout / REPORTS / f"{name}.png")
