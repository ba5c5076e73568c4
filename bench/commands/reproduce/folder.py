"""Write the folder of `bench reproduce` from the stored runs."""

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
_TITLE = "The HSACC paper beside our runs"
_MAIN_TEX = r"""\documentclass{{article}}
\usepackage[margin=0.75in]{{geometry}}
\usepackage{{booktabs,amssymb,graphicx}}
\begin{{document}}
\pagestyle{{myheadings}}\markright{{{title}}}
{body}
\end{{document}}
"""


class ReproductionRequest(Checked):
    """The options of `bench reproduce` that select runs and folders."""

    datasets: Names = []
    methods: Names = []
    seeds: Seeds | None = None
    select: EpochRule = DEFAULT_RULE
    results: Folder = Path("results")
    reports: Folder = Path("reports")

    @property
    def real_datasets(self) -> list[str]:
        """Return the datasets that --datasets names, with each stand-in replaced by its dataset."""
        known = [*PAPER, *shipped_study("table3").datasets, *STAND_INS.values()]
        typed = expand_names(self.datasets)
        names = (match_name(name, known, "dataset of the HSACC paper") for name in typed)
        return [CATALOGUE[name].stands_in_for or name for name in names]

    @property
    def method_names(self) -> list[str]:
        """Return the methods that --methods names, with aliases resolved."""
        known = [*(row.method for row in shipped_study("table1").methods), *ALIASES]
        names = (match_name(name, known, "method of Table 1") for name in self.methods)
        return [ALIASES.get(name, name) for name in names]

    def over(self, *sources: Results) -> Reproduction:
        """Return the reproduction that these results give, narrowed by the request."""
        return Reproduction(
            sources,
            RULES[self.select],
            datasets=self.real_datasets,
            methods=self.method_names,
            seeds=self.seeds or (),
        )

    def own_and_shipped(self) -> Reproduction:
        """Return the reproduction from the user's current runs and the shipped ones."""
        return self.over(Results.read(Store(self.results)).current(), Results.shipped())


def reproduce(request: ReproductionRequest) -> Report:
    """Write the reproduction from the user's runs and the shipped ones. Train nothing."""
    reproduction = request.own_and_shipped()
    command = command_line("reproduce", request.model_dump(exclude_defaults=True))
    return write_reproduction(
        reproduction, reports_folder(request.reports, "reproduction", []), command
    )


def write_reproduction(reproduction: Reproduction, output: OutputFolder, command: str) -> Report:
    """Write the claims, tables and figures in every format, and the documents that join them."""
    not_run = []
    with Report(output, names_files=False, text_width=WIDE_TEXT_WIDTH) as report:
        report.add_table("claims", claims_table(claims(reproduction), reproduction), command)
        for name, table in paper_tables(reproduction).items():
            report.add_table(name, table, command)
        report.retire_figures("figure*")
        for name, place, cell, drawing in _figures(reproduction):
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
        runs = []
        for results in reproduction.sources:
            runs += [run for run in results.runs.values() if run.id in shown]
        write_page(report, runs, command, [], _TITLE)
    if not_run:
        log.warning("Not run: %s.", "; ".join(not_run))
    log.info("README.md and main.tex in that folder hold the same tables and figures.")
    return report


def _figures(reproduction: Reproduction) -> Iterator[tuple[str, str, Cell | None, Drawing | None]]:
    """Yield each figure's file name, its place in the paper, one of its cells and its drawing.

    The last two are None for a figure that was not run.
    """
    swept = shipped_study("figure2").datasets[0]
    grids = {tuple(each.varied): each for each in reproduction.varied("figure2")}
    for grid in shipped_study("figure2").grids if reproduction.shows(swept) else ():
        name = "_".join(["figure2", *(key.removeprefix("lambda_") for key in grid)])
        variants = grids.get(tuple(grid))
        if variants and any(cell.successes for cell in variants.cells):
            drawing = drawings.sweeps(variants, variants.cells)["_heatmap"]
            yield name, "Figure 2", variants.cells.cells[0], drawing
        else:
            yield name, f"Figure 2 for {' and '.join(grid)}", None, None
    for dataset, (cell, epochs) in reproduction.figure3().items():
        if cell:
            yield f"figure3_{dataset}", "Figure 3", cell, drawings.tsne(_as_table(cell), epochs)
        else:
            yield f"figure3_{dataset}", f"Figure 3 on {dataset_title(dataset)}", None, None
    cells = reproduction.figure4()
    curves = seed_curves(filter(None, cells.values()))
    for dataset, cell in cells.items():
        if cell and cell in curves:
            drawing = drawings.convergence(_as_table(cell), curves[cell])
            yield f"figure4_{dataset}", "Figure 4", cell, drawing
        else:
            yield f"figure4_{dataset}", f"Figure 4 on {dataset_title(dataset)}", None, None


def _as_table(cell: Cell) -> Cells:
    """Return a table of one cell."""
    return Cells([cell], cell.rule, [cell.row], [cell.column])


def _write_documents(report: Report, not_run: Sequence[str]) -> None:
    """Write README.md and main.tex, each of which includes all the tables and figures."""
    lacking = [f"Not run: {'; '.join(not_run)}."] if not_run else []
    paragraphs = [f"# {_TITLE}", *map(escape, lacking)]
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
    notes = [f"{name}_notes" for name in (*tables, *figures) if f"{name}_notes.tex" in written]
    body = list(map(latex.escape, lacking))
    for names in (tables, figures, notes):
        body += [*(rf"\input{{{name}}}" for name in names), r"\clearpage"]
    report.write_latex("main.tex", _MAIN_TEX.format(title=_TITLE, body="\n".join(body)))
