"""What a short float64 fit of each built-in method gives.

    python tests/support/pins.py

writes the pins of new methods and of raised revisions, and changes no other.
"""

import json
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from toys import METHODS, blobs, tiny

from imvc.datasets import hide, make_mask
from imvc.methods import DCP, HSACC, Concur, ProImp, nn
from imvc.methods.core.shipped import revision_of

FILE = Path(__file__).with_name("pins.json")
_VARIANTS = [
    (HSACC, 2, {"lambda_inf": 0}),
    (DCP, 3, {"form": "complete_graph"}),
    (ProImp, 2, {"first_activation": "sigmoid"}),
]
CASES = {
    " ".join([method.__name__, f"on {n_views} views", *changes]): (method, n_views, changes)
    for method, n_views, changes in [(m, n, {}) for m in METHODS for n in (2, 3)] + _VARIANTS
    if not method(3).unsupported([4] * n_views, np.ones((9, n_views), bool))
}


def _nearest_without_ties(queries, donors, k, nearest=nn.nearest):
    """Between equal donors, as RPCIC has, the processor's rounding would decide."""
    return nearest(queries, donors + 1e-9 * torch.arange(len(donors))[:, None], k)


def measure(case):
    """The last losses, the clusters, and products between mixtures of the embedding's rows.

    One mixture is of complete rows, and one of rows that the method had to complete. Their
    products do not depend on the signs of eigenvectors.
    """
    method, n_views, changes = CASES[case]

    class InFloat64(method):
        def cluster(self, views, mask, callback):
            return super().cluster([view.astype(float) for view in views], mask, callback)

    mask, numbers = make_mask(120, n_views, rate=0.5), {}
    views = hide(blobs(dims=(6, 5, 4)[:n_views]).views, mask)
    model = InFloat64(3, **tiny(method, negatives=30), **changes)
    if "device" in model.get_params():
        model.set_params(device="cpu")
    torch.set_default_dtype(torch.float64)
    try:
        with patch.object(nn, "nearest", _nearest_without_ties):
            model.fit(
                views, select="last", callback=lambda epoch, losses, _: numbers.update(losses)
            )
    finally:
        torch.set_default_dtype(torch.float32)
    if model.embedding_ is not None and method is not Concur:  # which works in float32
        is_complete, weights = mask.all(axis=1), np.random.RandomState(0).randn(120)
        points = model.embedding_ - model.embedding_[is_complete].mean(axis=0)
        whole, filled = ((weights * rows) @ points for rows in (is_complete, ~is_complete))
        numbers |= {"complete": whole @ whole, "filled": filled @ filled, "across": whole @ filled}
    firsts = list(dict.fromkeys(model.labels_))
    clusters = "".join(str(firsts.index(label)) for label in model.labels_)
    return {"revision": revision_of(method), "clusters": clusters} | numbers


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    known, pins = json.loads(FILE.read_text()), {}
    for case, (method, _, _) in CASES.items():
        is_current = known.get(case, {}).get("revision") == revision_of(method)
        pins[case] = known[case] if is_current else measure(case)
    FILE.write_text(json.dumps(pins, indent=1) + "\n")
