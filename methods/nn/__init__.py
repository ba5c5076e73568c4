"""Networks, losses and the trainer that the deep methods share.

Plugins may rely on the names in `__all__`. The others serve the built-in methods.
"""

from imvc.methods.nn.compiled import Eager as Eager
from imvc.methods.nn.compiled import Kept as Kept
from imvc.methods.nn.dropout import Dropout as Dropout
from imvc.methods.nn.losses import cluster_contrast as cluster_contrast
from imvc.methods.nn.losses import (
    gaussian_mmd,
    imbalance,
    linear_mmd,
    mutual_information_loss,
    nt_xent,
)
from imvc.methods.nn.losses import median_mmd as median_mmd
from imvc.methods.nn.losses import summed_mse as summed_mse
from imvc.methods.nn.losses import total as total
from imvc.methods.nn.neighbours import UnitRowGraph as UnitRowGraph
from imvc.methods.nn.neighbours import nearest
from imvc.methods.nn.networks import apply_each as apply_each
from imvc.methods.nn.networks import autoencoders as autoencoders
from imvc.methods.nn.networks import mlp
from imvc.methods.nn.networks import unit as unit
from imvc.methods.nn.replay import Steady as Steady
from imvc.methods.nn.trainer import Trainer, adam, minibatches

__all__ = [
    "Trainer",
    "adam",
    "gaussian_mmd",
    "imbalance",
    "linear_mmd",
    "minibatches",
    "mlp",
    "mutual_information_loss",
    "nearest",
    "nt_xent",
]
