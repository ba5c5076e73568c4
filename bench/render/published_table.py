"""Our figures beside the published ones. Nothing here is ranked."""

import pandas as pd

from imvc.bench.plan.selection import METRICS, RULES
from imvc.bench.render.footnotes import Footnotes
from imvc.bench.render.table import Cell, Row, Table

_SIDES = ("Ours", "Published", "Difference")


def published_table(pairs: pd.DataFrame, select: str, first_metric: str) -> Table:
    footnotes, rows, records = Footnotes(), [], []
    for pair in pairs.to_dict("records"):
        method = pair["method_title"] + (
            f" without {pair['without'].upper()}" * bool(pair["without"])
        )
        ours = f"{pair['mask_protocol']} mask, {RULES[select].caption}, seeds: {pair['seeds']}"
        ours += f", changed settings: {pair['changes']}" if pair["changes"] else ""
        protocols = {"Ours": ours, "Published": pair["protocol"]}
        stub = (pair["column"], f"{pair['rate']:g}", method)
        rows.append(Row(stub, []))
        records.append({"dataset": pair["column"], "rate": pair["rate"], "method": method})
        for side in _SIDES:
            for metric in METRICS:
                own, theirs = pair[metric], pair[f"{metric}_published"]
                value = {"Ours": own, "Published": theirs, "Difference": own - theirs}[side]
                is_marked = side in protocols and metric == first_metric
                marks = (footnotes.mark(f"{side}: {protocols[side]}."),) if is_marked else ()
                form = "+z.2f" if side == "Difference" else "z.2f"
                rows[-1].cells.append(Cell(value, marks=marks, form=form))
                records[-1][f"{side.lower()} {metric.upper()}"] = value
        records[-1] |= {f"{side.lower()} protocol": text for side, text in protocols.items()}
    return Table(
        "Our mean scores beside published ones. They are in percent; the difference is ours minus "
        "published. The published figures were not run here, and their protocols differ from "
        "ours as the notes say. The HSACC paper is Ding et al. (NeurIPS 2025), and DCP's "
        "repository is that of Lin et al. (TPAMI 2023).",
        ("Dataset", "Rate", "Method"),
        [(side, metric.upper()) for side in _SIDES for metric in METRICS],
        rows,
        pd.DataFrame(records),
        in_blocks=True,
        footnotes=footnotes,
    )
