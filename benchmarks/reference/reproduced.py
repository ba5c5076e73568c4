"""The untuned studies behind docs/reproduction.md, in the order in which they run."""

from typing import Any

DEEP = "mcac,sure,icmvc,hsacc,comp,dcp,dsimvc,mrl_cal,rpcic,proimp"  # the slowest first
SMALL = "landuse_21,100leaves,mfeat,cub,noisy_digits,scene_15"
LARGE = "hdigit,noisy_mnist_10k"
LANDUSE = {"datasets": "landuse_21"}
RATES = {"rates": "0.3,0.5,0.7"}

STUDIES: list[dict[str, Any]] = [
    {
        "methods": "graph,kmeans,random",
        "datasets": f"{SMALL},{LARGE}",
        **RATES,
        "seeds": "0-4",
    },
    {"methods": "eeimvc", "datasets": "landuse_21,scene_15", **RATES, "seeds": "0-2"},
    {"methods": "nemo", "datasets": SMALL, **RATES, "seeds": "0-4"},  # elsewhere, over a minute
    {"methods": DEEP, **LANDUSE, "rates": 0.5, "seeds": "0-2"},
    {"methods": "hsacc,comp", **LANDUSE, **RATES, "seeds": "0-2"},
    {"methods": "hsacc", **LANDUSE, **RATES, "seeds": "0-2", "mask": "hsacc"},
    {"kind": "views", "methods": "hsacc", "datasets": "mfeat", "seeds": "0-2"},
    {"kind": "views", "methods": "hsacc", "datasets": "mfeat", "seeds": 0, "mask": "hsacc"},
    {"kind": "ablate", "methods": "hsacc", **LANDUSE, "seeds": 0},
    {"methods": DEEP, "datasets": "100leaves", "rates": 0.5, "seeds": 0},
    {"methods": "hsacc", "datasets": "hdigit", "rates": 0.5, "seeds": 0},
    {"kind": "sweep", "methods": "hsacc", "datasets": "noisy_digits"},
    # At rate 0.5, batches of 256 leave COMP a last one of 26 rows. Batches of 210 leave none.
    {
        "kind": "sweep",
        "methods": "comp",
        **LANDUSE,
        "seeds": "0-2",
        "grids": [{"batch_size": [210, 256]}],
    },
    {"methods": "dcp,proimp", "datasets": "scene_15", "rates": 0.5, "seeds": "0-2"},
]
