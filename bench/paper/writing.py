"""From a request to the folder: make each study's runs, then write the section."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from imvc.bench.analysis.citations import SOFTWARE, bibliography
from imvc.bench.paper import studies
from imvc.bench.paper.close_ups import add_close_ups
from imvc.bench.paper.comparing import add_comparison, add_missing_views
from imvc.bench.paper.document import Document
from imvc.bench.paper.evidence import gather
from imvc.bench.paper.reproducing import FOLDER, write_reproduction
from imvc.bench.paper.request import PaperRequest
from imvc.bench.paper.setting import add_setup
from imvc.bench.plan.commands import study_command
from imvc.bench.plan.planner import Plan
from imvc.bench.plan.search import Search
from imvc.bench.plan.study import Study
from imvc.bench.render.output import OutputFolder
from imvc.bench.render.report import Report, Written
from imvc.bench.run.dry_run import listed_runs
from imvc.bench.run.making import make_study, plan_for_store
from imvc.bench.run.rounds import Rounds
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord

log = logging.getLogger("imvc")
_COMMAND = f"bench paper --config {FOLDER}/paper.toml"
_TABLES = ("datasets", "table1", "table1_tests", "ranking", "ablation", "cost", "sensitivity*")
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
\footnotesize
\input{{notes}}
\bibliographystyle{{abbrv}}
\bibliography{{references}}
\end{{document}}
"""


def _close_ups(request: PaperRequest, main: Plan, searches: Sequence[Search]) -> studies.Studies:
    """They vary the settings that won on the first dataset; until some have, the first trial's."""
    rate = studies.focus_rate(request.study)
    specs = [main.specs[x.filled_by(searches) or x.candidates[0]][0] for x in main.slots]
    first = [spec for spec in specs if spec.dataset == specs[0].dataset]
    settings = min(first, key=lambda spec: abs(spec.rate - rate)).settings
    return studies.close_ups(request, settings.method.contract, settings.params)


def list_paper(request: PaperRequest) -> pd.DataFrame:
    """Return every trial and run of the paper once, as `list_runs` does for one study."""
    store = Store(request.study.results)
    plan = partial(plan_for_store, said=set())
    rounds = {name: Rounds(x, plan(x), store) for name, x in studies.comparisons(request).items()}
    searches = rounds["main"].outlook().searches
    for name, study in _close_ups(request, rounds["main"].plan, searches).wanted.items():
        rounds[name] = Rounds(study, plan(study), store)
    return listed_runs(*rounds.values())


def write_paper(request: PaperRequest) -> Written:
    records: dict[str, StudyRecord] = {}
    failures = 0

    def make(wanted: Mapping[str, Study], plans: Mapping[str, Plan]) -> None:
        nonlocal failures
        for name, study in wanted.items():
            command = study_command(study, study.datasets)
            records[name], failed = make_study(study, plans[name], command)
            failures += failed

    plan = partial(plan_for_store, said=set())
    compared = studies.comparisons(request)
    plans = {name: plan(study) for name, study in compared.items()}
    inputs = [file for each in plans.values() for file in each.inputs]
    output = OutputFolder(request.out, "--out", [f"{name}.csv" for name in _TABLES], inputs)
    output.refuse_data_folders(inputs)
    make(compared, plans)
    close_ups = _close_ups(request, plans["main"], records["main"].searches)
    make(close_ups.wanted, {name: plan(study) for name, study in close_ups.wanted.items()})

    evidence = gather(request.study, records)
    with Report(output, request.study) as report:
        document = Document(report, _COMMAND, left_out=dict(close_ups.left_out))
        add_setup(document, evidence)
        add_comparison(document, evidence)
        add_missing_views(document, evidence)
        add_close_ups(document, evidence, plans["main"].datasets[0])
        _write_text(document)
        output.write_text("references.bib", bibliography(evidence.runs, also=[SOFTWARE]))
        methods = [
            x for name in ("main", "main_rivals") if name in plans for x in plans[name].methods
        ]
        own_runs = evidence.main.own_cells.runs
        write_reproduction(report, request, compared | close_ups.wanted, methods, own_runs)
        # The folder is one paper, so whatever an earlier one left would contradict it.
        output.retire(output.current())
    for part, reason in document.left_out.items():
        log.warning("Left out: %s, since %s.", part, reason)
    log.info(
        "Wrote %s. Compile it in that folder with: latexmk -pdf main", output.path / "main.tex"
    )
    return Written(report, failures)


def _write_text(document: Document) -> None:
    report = document.report
    reasons = [f"Left out: {part}, since {why}." for part, why in document.left_out.items()]
    report.write_latex(
        "experiments.tex", "".join(f"% {x}\n" for x in reasons) + document.to_latex()
    )
    report.write_latex("notes.tex", document.notes_to_latex())
    report.output.write_text("main.tex", _MAIN.format(columns="twocolumn"))
    report.output.write_text("main_one_column.tex", _MAIN.format(columns="onecolumn"))
    comments = "".join(f"<!-- {reason} -->\n" for reason in reasons)
    report.output.write_text("experiments.md", comments + document.to_markdown())
