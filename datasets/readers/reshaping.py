"""Views that come in another shape: one long table, or train and test tables."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from imvc.datasets.errors import InputError, fold
from imvc.datasets.readers.names import (
    PARTS,
    is_id_heading,
    loosely,
    names_features,
    part_of,
    some,
    whole_of,
)
from imvc.datasets.readers.sheets import Sheet, strings
from imvc.datasets.readers.tables import Table

_VIEW_WORDS = ("view", "omic", "omics", "modality", "assay")


def pivoted(sheet: Sheet) -> list[Sheet]:
    """A sheet per view, where the headings say that each row is one measurement."""
    headings = sheet.titles
    features = [x for x in headings if names_features(x) or fold(x) == "variable"]
    samples = set(filter(is_id_heading, headings)) - {"", *features}
    values = [x for x in headings if fold(x) == "value"]
    if not (len(samples) == len(values) == 1 and features):
        return [sheet]
    import pandas as pd

    sample, feature, value = samples.pop(), features[0], values[0]
    view = next((x for x in headings if fold(x) in _VIEW_WORDS), "view")
    cells = dict(zip(headings, map(strings, sheet.columns), strict=True))
    long = pd.DataFrame({view: sheet.name} | cells)
    long = long[long[feature] != ""]
    if long[sample].is_unique:
        return [sheet]
    for row in long[long.duplicated([view, sample, feature])][:1].to_dict("records"):
        raise InputError(
            f"{sheet.name} has two values of {row[feature]} for {row[sample]}. Keep one, or tell "
            "the views apart in a column called view."
        )
    spelt = {loosely(name): name for name in long[view].unique()}
    for name in set(long[view]) - set(spelt.values()):
        raise InputError(
            f"{sheet.name} has the views '{name}' and '{spelt[loosely(name)]}'. Spell each one way."
        )

    def as_sheet(name: str, frame: Any) -> Sheet:
        columns = [pa.array(x, pa.string()) for x in (frame.index, *frame.to_numpy().T)]
        return Sheet(name, [sample, *frame.columns], columns, sheet.delimiter)

    sheets = []
    for name, own in long.groupby(view, sort=False):
        wide = own.pivot(index=sample, columns=feature, values=value)
        wide = wide.loc[own[sample].unique(), own[feature].unique()]
        sheets.append(as_sheet(name, wide.fillna("")))
    sheets[0].notes.append(f"{sheet.name} is a long table, and was pivoted.")
    others = long.drop(columns=[view, feature, value]).groupby(sample, sort=False)
    varies = (others.nunique() > 1).any()
    if varies.any():
        sheets[0].notes.append(f"Not used in {sheet.name}: {some(list(varies.index[varies]))}.")
    if not varies.all():
        sheets.append(as_sheet(f"{sheet.name} metadata", others.first().loc[:, ~varies]))
    return sheets


def stacked(tables: list[Table], is_needed: Callable[[str], bool]) -> list[Table]:
    """Join train, validation and test parts into one table each, in that order.

    Parts that do not fit together are refused if their table `is_needed`, and else stay apart.
    """
    wholes: dict[str, list[Table]] = {}
    for table in tables:
        wholes.setdefault(whole_of(table.name), []).append(table)
    joined = []
    for key, parts in wholes.items():
        name = key.removesuffix("/")
        try:
            joined += _stack(name, parts)
        except InputError:
            if is_needed(name):
                raise
            joined += parts
    return joined


def _stack(name: str, parts: list[Table]) -> list[Table]:
    if len(parts) == 1:
        return parts
    first, *_ = parts = sorted(parts, key=lambda x: list(PARTS).index(str(part_of(x.name)[0])))
    ids, blocks = [each for part in parts for each in part.ids or []], []
    if len(set(ids)) < len(ids):  # the same samples, so each is a view
        return parts
    for part in parts:
        if sorted(part.features) != sorted(first.features) or (not part.ids) != (not first.ids):
            raise InputError(
                f"{first.name} and {part.name} are named as parts of one table, and have other "
                "columns. Give them the same columns, or rename them if they are two views."
            )
        place = {feature: index for index, feature in enumerate(part.features)}
        is_alike = part.features == first.features  # as they may be with a heading twice
        order = slice(None) if is_alike else [place[x] for x in first.features]
        blocks.append(part.values[:, order])
    texts = {
        column: np.concatenate([x.texts.get(column, np.full(len(x.blank), "")) for x in parts])
        for column in dict.fromkeys(chain(*(part.texts for part in parts)))
    }
    notes = [f"Joined as {name}: {', '.join(part.name for part in parts)}."]
    return [
        replace(
            first,
            name=name,
            ids=ids or None,
            blank=np.concatenate([part.blank for part in parts]),
            values=np.vstack(blocks),
            texts=texts,
            notes=notes + [note for part in parts for note in part.notes],
            fault=max(part.fault for part in parts),
        )
    ]
