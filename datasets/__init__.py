"""Load multi-view datasets, and mask, prepare and scale their views."""

from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError
from imvc.datasets.loading import load_dataset
from imvc.datasets.masks import hide, make_mask

__all__ = ["Dataset", "InputError", "hide", "load_dataset", "make_mask"]
