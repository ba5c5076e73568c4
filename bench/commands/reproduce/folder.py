"""The folder that `bench reproduce` writes from the stored runs."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from imvc.bench.analysis.cells import Cell, Cells
from imvc.bench.analysis.claims import claims
from imvc.bench.analysis.curves import seed_curves
from imvc.bench.analysis.reproduction import Reproduction
from imvc.bench.analysis.results import Results
from imvc.bench.commands.report import reports_folder
from imvc.bench.plan.checkpoints import DEFAULT_RULE, RULES
from imvc.bench.plan.command_lines import command_line
from imvc.bench.plan.study import EpochRule, Folder, Names, Seeds
from imvc.bench.plan.study_files import shipped_study
from imvc.bench.plugins.references import ALIASES
from imvc.bench.render import drawings, latex
from imvc.bench.render.drawings import Drawing
from imvc.bench.render.html import write_page
from imvc.bench.render.markdown import escape
from imvc.bench.render.output_folder import OutputFolder
from imvc.bench.render.page_layout import WIDE_TEXT_WIDTH
from imvc.bench.render.report import Report
from imvc.bench.render.tables.reproduction import claims_table, paper_tables, standing_notes
from imvc.bench.store.store import Store
from imvc.datasets.catalogue import CATALOGUE, PAPER, STAND_INS, dataset_title, expand_names
from imvc.datasets.checked import Checked
from imvc.datasets.errors import match_name

log = logging.getLogger("imvc")
TITLE = "The HSACC paper beside our runs"
_MAIN = r"""\documentclass{{article}}
\usepackage[margin=0.75in]{{geometry}}
\usepackage{{booktabs,amssymb,graphicx}}
\begin{{document}}
\pagestyle{{myheadings}}\markright{{{title}}}
{body}
\end{{document}}
"""


class ReproductionRequest(Checked):
    datasets: Names = []
    methods: Names = []
    seeds: Seeds | None = None
    select: EpochRule = DEFAULT_RULE
    results: Folder = Path("results")
    reports: Folder = Path("reports")

    @property
    def real_datasets(self) -> list[str]:
        """Those that --datasets names. A stand-in means its dataset."""
        known = [*PAPER, *shipped_study("table3").datasets, *STAND_INS.values()]
        names = (
            match_name(x, known, "dataset of the HSACC paper") for x in expand_names(self.datasets)
        )
        return [CATALOGUE[name].stands_in_for or name for name in names]

    @property
    def method_names(self) -> list[str]:
        known = [*(row.method for row in shipped_study("table1").methods), *ALIASES]
        names = (match_name(name, known, "method of Table 1") for name in self.methods)
        return [ALIASES.get(name, name) for name in names]

    def over(self, *sources: Results) -> Reproduction:
        narrowing = self.real_datasets, self.method_names, self.seeds or ()
        return Reproduction(sources, RULES[self.select], *narrowing)

    def own_and_shipped(self) -> Reproduction:
        return self.over(Results.read(Store(self.results)).current(), Results.shipped())


def _alone(cell: Cell) -> Cells:
    return Cells([cell], cell.rule, [cell.row], [cell.column])


def _figures(found: Reproduction) -> Iterator[tuple[str, str, Cell | None, Drawing | None]]:
    """Yield each figure's file name, its place in the paper, one of its cells and its drawing."""
    swept = shipped_study("figure2").datasets[0]
    grids = {tuple(each.varied): each for each in found.varied("figure2")}
    for grid in shipped_study("figure2").grids if found.shows(swept) else ():
        name = "_".join(["figure2", *(key.removeprefix("lambda_") for key in grid)])
        variants = grids.get(tuple(grid))
        if variants and any(cell.successes for cell in variants.cells):
            drawing = drawings.sweeps(variants, variants.cells)["_heatmap"]
            yield name, "Figure 2", variants.cells.cells[0], drawing
        else:
            yield name, f"Figure 2 for {' and '.join(grid)}", None, None
    for dataset, (cell, epochs) in found.figure3().items():
        place = "Figure 3" if cell else f"Figure 3 on {dataset_title(dataset)}"
        yield (
            f"figure3_{dataset}",
            place,
            cell,
            drawings.tsne(_alone(cell), epochs) if cell else None,
        )
    cells = found.figure4()
    curves = seed_curves(filter(None, cells.values()))
    for dataset, cell in cells.items():
        if cell and cell in curves:
            yield (
                f"figure4_{dataset}",
                "Figure 4",
                cell,
                drawings.convergence(_alone(cell), curves[cell]),
            )
        else:
            yield f"figure4_{dataset}", f"Figure 4 on {dataset_title(dataset)}", None, None


def write_reproduction(found: Reproduction, output: OutputFolder, command: str) -> Report:
    """Write the claims, tables and figures in every format, and the documents that join them."""
    not_run = []
    with Report(output, names_files=False, text_width=WIDE_TEXT_WIDTH) as report:
        report.add_table("claims", claims_table(claims(found), found), command)
        for name, table in paper_tables(found).items():
            report.add_table(name, table, command)
        report.retire_figures("figure*")
        for name, place, cell, drawing in _figures(found):
            if cell is None or drawing is None:
                not_run.append(place)
                continue
            caption = drawing.caption._replace(
                title=f"The paper's {place}: {drawing.caption.title}"
            )
            notes = [*standing_notes(cell), *drawing.notes]
            report.add_figure(name, drawing._replace(caption=caption, notes=notes), command)
        _write_documents(report, not_run)
        shown = {run_id for item in report.tables.values() for run_id in item.table.run_ids}
        runs = [
            run for results in found.sources for run in results.runs.values() if run.id in shown
        ]
        write_page(report, runs, command, [], TITLE)
    if not_run:
        log.warning("Not run: %s.", "; ".join(not_run))
    log.info("README.md and main.tex in that folder hold the same tables and figures.")
    return report


def _write_documents(report: Report, not_run: Sequence[str]) -> None:
    """Write README.md and main.tex, each of which holds the whole folder."""
    lacking = [f"Not run: {'; '.join(not_run)}."] if not_run else []
    paragraphs = [f"# {TITLE}", *map(escape, lacking)]
    for item in report.tables.values():
        paragraphs.append(f"## {escape(item.table.caption.title)}")
        texts = (report.folder / file for file in item.files if file.endswith(".md"))
        paragraphs += [path.read_text("utf-8").strip() for path in texts]
    for name, figure in report.figures.items():
        paragraphs.append(f"## {escape(figure.title)}")
        paragraphs.append(f'<img src="{name}.png" width="420" alt="{name}">')
        paragraphs.append(
            escape(" ".join([figure.caption.removeprefix(f"{figure.title}."), *figure.notes]))
        )
    report.output.write_text("README.md", "\n\n".join(paragraphs) + "\n")

    # The claims come last, so that the three tables have the paper's numbers.
    tables = sorted(report.tables, key=lambda name: name == "claims")
    figures = [f"captions/{name}" for name in report.figures]
    written = report.output.current()
    notes = [f"{x}_notes" for x in (*tables, *figures) if f"{x}_notes.tex" in written]
    body = list(map(latex.escape, lacking))
    for names in (tables, figures, notes):
        body += [*(rf"\input{{{name}}}" for name in names), r"\clearpage"]
    report.write_latex("main.tex", _MAIN.format(title=TITLE, body="\n".join(body)))


def reproduce(request: ReproductionRequest) -> Report:
    """Write the reproduction from the user's runs and the shipped ones. Nothing trains."""
    found = request.own_and_shipped()
    command = command_line("reproduce", request.model_dump(exclude_defaults=True))
    return write_reproduction(found, reports_folder(request.reports, "reproduction", []), command)
