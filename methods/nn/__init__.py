"""Networks, losses and the trainer that the deep methods share."""

from imvc.methods.nn.losses import (
    gaussian_mmd,
    imbalance,
    linear_mmd,
    median_mmd,
    mutual_information_loss,
    nt_xent,
)
from imvc.methods.nn.networks import mlp
from imvc.methods.nn.trainer import Trainer, adam, minibatches

__all__ = [
    "Trainer",
    "adam",
    "gaussian_mmd",
    "imbalance",
    "linear_mmd",
    "median_mmd",
    "minibatches",
    "mlp",
    "mutual_information_loss",
    "nt_xent",
]
