"""Observed views to clusters: the built-in methods, and the base classes of new ones."""

from imvc.methods.base import Method, MethodNote, Snapshot
from imvc.methods.baselines import ConcatKMeans, RandomLabels
from imvc.methods.comp import COMP
from imvc.methods.dcp import DCP
from imvc.methods.deep import DeepMethod
from imvc.methods.dsimvc import DSIMVC
from imvc.methods.graph import Graph
from imvc.methods.hsacc import HSACC
from imvc.methods.icmvc import ICMVC
from imvc.methods.mcac import MCAC
from imvc.methods.mrl_cal import MRLCAL
from imvc.methods.proimp import ProImp
from imvc.methods.rpcic import RPCIC
from imvc.methods.sure import SURE

__all__ = [
    "COMP",
    "DCP",
    "DSIMVC",
    "HSACC",
    "ICMVC",
    "MCAC",
    "MRLCAL",
    "RPCIC",
    "SURE",
    "ConcatKMeans",
    "DeepMethod",
    "Graph",
    "Method",
    "MethodNote",
    "ProImp",
    "RandomLabels",
    "Snapshot",
]
