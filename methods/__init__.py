"""Observed views to clusters: the built-in methods, and the base classes of new ones."""

from imvc.methods.base import Method, MethodNote, Snapshot
from imvc.methods.baselines import ConcatKMeans, RandomLabels
from imvc.methods.comp import COMP
from imvc.methods.dcp import DCP
from imvc.methods.deep import DeepMethod
from imvc.methods.graph import Graph
from imvc.methods.hsacc import HSACC

__all__ = [
    "COMP",
    "DCP",
    "HSACC",
    "ConcatKMeans",
    "DeepMethod",
    "Graph",
    "Method",
    "MethodNote",
    "RandomLabels",
    "Snapshot",
]
