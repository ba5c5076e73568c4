# isort: skip_file
from . import nn as nn
from .core import needs as needs
from .core.base import Callback as Callback, Method as Method, MethodNote as MethodNote
from .core.base import Snapshot as Snapshot, fit_kmeans as fit_kmeans
from .core.criterion import agreement as agreement
from .core.cross_view import CrossViewMethod as CrossViewMethod
from .core.deep import DeepMethod as DeepMethod, SoftAssignmentMethod as SoftAssignmentMethod
from .core.heartbeat import Heartbeat as Heartbeat
from .core.neighbours import nearest_rows as nearest_rows
from .core.parameters import Count as Count, Positive as Positive, Share as Share
from .core.parameters import Weight as Weight, Widths as Widths
from .core.shipped import load_presets as load_presets

# The built-in methods, which registry.toml lists.
from .random import RandomLabels as RandomLabels
from .kmeans import ConcatKMeans as ConcatKMeans
from .graph import Graph as Graph
from .rpcic import RPCIC as RPCIC
from .mrl_cal import MRLCAL as MRLCAL
from .icmvc import ICMVC as ICMVC
from .mcac import MCAC as MCAC
from .dsimvc import DSIMVC as DSIMVC
from .proimp import ProImp as ProImp
from .sure import SURE as SURE
from .comp import COMP as COMP
from .dcp import DCP as DCP
from .hsacc import HSACC as HSACC
from .divide import DIVIDE as DIVIDE
from .camera import CAMERA as CAMERA
from .gavim import GAVIM as GAVIM
from .concur import Concur as Concur
