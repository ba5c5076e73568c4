"""From a request to the folder: make each study's runs, then write the section."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress

import pandas as pd

from imvc.bench.analysis.citations import SOFTWARE, bibliography
from imvc.bench.commands.paper import studies
from imvc.bench.commands.paper.anonymity import ShortNames
from imvc.bench.commands.paper.close_ups import add_close_ups
from imvc.bench.commands.paper.comparison import add_comparison, add_missing_views
from imvc.bench.commands.paper.document import Document
from imvc.bench.commands.paper.evidence import edited_meanwhile, gather
from imvc.bench.commands.paper.field import choose_field
from imvc.bench.commands.paper.request import PaperRequest
from imvc.bench.commands.paper.reviewer_files import FOLDER, ReviewerFiles
from imvc.bench.commands.paper.setup import add_setup
from imvc.bench.plan.planner import Plan
from imvc.bench.plan.slots import Search
from imvc.bench.plan.study import Study
from imvc.bench.plugins.sources import source_hash
from imvc.bench.render.output_folder import SubmissionFolder
from imvc.bench.render.report import Report, Written
from imvc.bench.run.study_runner import StudyRunner, listed_runs
from imvc.bench.store.studies import StudyRecord

log = logging.getLogger("imvc")
_COMMAND = f"bench paper --config {FOLDER}/paper.toml"
_TABLES = (
    *("datasets", "settings", "table1", "table1_tests", "all_scores", "ranking"),
    *("holdout", "holdout_tests", "ablation", "cost", "sensitivity*"),
)
_MAIN = r"""\documentclass[{columns}]{{article}}
\usepackage[margin=0.75in]{{geometry}}
\usepackage{{booktabs,amssymb,graphicx}}
% The section has many floats, so let them share pages.
\setcounter{{topnumber}}{{4}}\setcounter{{dbltopnumber}}{{4}}\setcounter{{totalnumber}}{{6}}
\renewcommand\topfraction{{0.95}}\renewcommand\dbltopfraction{{0.95}}\renewcommand\textfraction{{0.05}}
\renewcommand\floatpagefraction{{0.85}}\renewcommand\dblfloatpagefraction{{0.85}}
\setlength\emergencystretch{{2em}}
\begin{{document}}
\input{{experiments}}
\clearpage % or the last floats land among the references
\label{{after:experiments}}
{{\footnotesize\bibliographystyle{{abbrv}}\bibliography{{references}}}}
\clearpage\appendix
\input{{appendix}}
\end{{document}}
"""


class _Stages:
    """The paper's studies, each planned. Planning refuses all bad input."""

    def __init__(self, request: PaperRequest) -> None:
        self._request = request
        self._remarks: set[str] = set()
        self.main = StudyRunner(request.study, self._remarks)
        self.field = choose_field(request, self.main.plan)
        self._compared = {
            name: self.main if study is request.study else StudyRunner(study, self._remarks)
            for name, study in studies.comparisons(request, self.field).items()
        }
        self.runners = self._compared
        self.left_out: dict[str, str] = {}

    @property
    def plans(self) -> list[Plan]:
        """Return every study's plan, the main table's first."""
        return [runner.plan for runner in self.runners.values()]

    @property
    def studies(self) -> dict[str, Study]:
        """Return the studies, by name."""
        return {name: runner.study for name, runner in self.runners.items()}

    def plan_close_ups(self, searches: Sequence[Search]) -> None:
        """Plan the ablation and the sweep around the winners of the main table's searches."""
        wanted, self.left_out = studies.close_ups(self._request, self.main.plan, searches)
        close_ups = {name: StudyRunner(study, self._remarks) for name, study in wanted.items()}
        self.runners = self._compared | close_ups

    def make(self) -> tuple[dict[str, StudyRecord], int]:
        """Make every study's runs. Return their records, and how many runs failed."""
        records: dict[str, StudyRecord] = {}
        failures = 0
        for name, words in studies.STAGES.items():
            if name not in self.runners:
                continue
            log.info("Stage %d of %d: %s.", len(records) + 1, len(self.runners), words)
            records[name], failed = self.runners[name].make(is_brief=True)
            failures += failed
            _refuse_edits(self.plans)
            if name == "main":
                self.plan_close_ups(records[name].searches)
        return records, failures


def _refuse_edits(plans: Iterable[Plan]) -> None:
    """Stop if a plugin's code is no longer that which was planned."""
    plugins = (method for plan in plans for method in plan.methods if method.file)
    for method in plugins:
        now = None
        with suppress(OSError):
            now = source_hash(method.sources)
        if method.source_hash and now != method.source_hash:
            raise edited_meanwhile(f"The code of {method.name} was edited")


def list_paper(request: PaperRequest) -> pd.DataFrame:
    """Return every trial and run of the paper once, as `list_runs` does for one study."""
    stages = _Stages(request)
    stages.plan_close_ups(stages.main.rounds().outlook().searches)
    return listed_runs(*(runner.rounds() for runner in stages.runners.values()))


def write_paper(request: PaperRequest) -> Written:
    """Make the paper's runs, and replace its folder whole."""
    stages = _Stages(request)
    main = stages.main.plan
    stages.plan_close_ups(main.searches)  # so that a bad variant or grid is refused at once
    inputs = [file for plan in stages.plans for file in plan.inputs]
    output = SubmissionFolder(request.out, "--out", [f"{name}.csv" for name in _TABLES], inputs)
    output.refuse_data_folders(inputs)
    records, failures = stages.make()

    log.info("Writing the tables, figures and text.")
    names = ShortNames(request)
    evidence = gather(request.study, stages.field, records, names)
    methods = [method for plan in stages.plans for method in plan.methods]
    reproduction = ReviewerFiles(request, names, methods, evidence.runs)
    with Report(output, request.study, names_files=False) as report:
        document = Document(report, _COMMAND, left_out=dict(stages.left_out))
        add_setup(document, evidence, main.datasets, request.has_board)
        add_comparison(document, evidence, request.holdout)
        add_missing_views(document, evidence)
        add_close_ups(document, evidence, main.datasets[0])
        _write_text(document)
        output.write_text("references.bib", bibliography(evidence.runs, also=[SOFTWARE]))
        reproduction.write(report, stages.studies, evidence.main.own_cells.runs)
        _refuse_edits(stages.plans)
        # The folder is one paper, so whatever an earlier one left would contradict it.
        output.retire(output.current() - output.staged)
    for part, reason in document.left_out.items():
        log.warning("Left out: %s, since %s.", part, reason)
    if len(evidence.main.cells.rows) == 1:
        log.warning("No rival has shipped runs on this data. Train some, as in --rivals graph,nemo")
    reproduction.say_what_it_holds()
    main_file = output.path / "main.tex"
    log.info("Wrote %s. Compile it in that folder with: latexmk -pdf main", main_file)
    return Written(report, failures)


def _write_text(document: Document) -> None:
    """Write the section and its appendix, in LaTeX and in Markdown."""
    report = document.report
    reasons = [f"Left out: {part}, since {why}." for part, why in document.left_out.items()]
    comments = "".join(f"% {reason}\n" for reason in reasons)
    report.write_latex("experiments.tex", comments + document.to_latex())
    report.write_latex("appendix.tex", document.appendix_to_latex())
    report.write_latex("notes.tex", document.notes_to_latex())
    report.output.write_text("main.tex", _MAIN.format(columns="twocolumn"))
    report.output.write_text("main_one_column.tex", _MAIN.format(columns="onecolumn"))
    comments = "".join(f"<!-- {reason} -->\n" for reason in reasons)
    report.output.write_text("experiments.md", comments + document.to_markdown())
