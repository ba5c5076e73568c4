"""The leaderboard's protocol. It is fixed before the runs, and no score changes any part of it."""

from typing import Any

from imvc.datasets.catalogue import BOARD, CATALOGUE

VERSION = 3
"""The leaderboard's version. Raise it when the protocol, the data or its preparation changes."""
RATE = 0.5
OTHER_RATES = [0.1, 0.3, 0.7, 0.9]
SEEDS = [0, 1, 2]
PROTOCOL: dict[str, Any] = {
    "datasets": ["board"],
    "prepare": "auto",
    "mask": "sample",
    "rates": [RATE],
    "seeds": SEEDS,
    "tune": 8,
    "tune_fraction": 0.25,
    "select": "agreement",
}
"""The fields of the leaderboard's `Study`."""

SMALL_FIRST = sorted(BOARD, key=lambda name: CATALOGUE[name].n_samples)
# Each group is in order of cost. SUMO is left out because it costs too much.
_UNTRAINED = ["random", "kmeans", "graph", "concur"]
CLASSICAL = ["opimc", "eeimvc", "simcadc", "pimvc", "nemo", "imsr", "daimc", "lfimvc"]
DEEP = [
    *("proimp", "divide", "gavim", "camera", "rpcic", "mrl_cal", "dsimvc"),
    *("dcp", "comp", "hsacc", "icmvc", "sure", "mcac"),
]
METHODS = [*_UNTRAINED, *CLASSICAL, *DEEP]
