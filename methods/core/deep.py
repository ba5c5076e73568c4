"""The base classes of methods that train networks: seeding, the device and snapshots."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from scipy.stats import loguniform
from torch import Tensor

from imvc.datasets.errors import InputError
from imvc.methods import nn
from imvc.methods.core.base import Callback, Method, MethodNote, Snapshot, fit_kmeans
from imvc.methods.core.devices import resolve_device
from imvc.methods.core.migration import upgrade_network
from imvc.methods.core.parameters import BatchSize, Count, Positive
from imvc.methods.nn.precision import rounded_products

_CHUNK_ROWS = 2048


class DeepMethod(Method):
    """The base class of methods that train PyTorch networks, and cluster their embedding.

    A subclass implements `build`, `optimise` and `embed`. This class handles seeding, the device,
    checkpoints, k-means and new samples. The other parameters are those of `Method`.

    Parameters
    ----------
    epochs
        The total number of epochs, over all phases.
    batch_size
        The number of rows in a batch.
    learning_rate
        The optimiser's step size.
    device
        `auto`, `cpu`, `cuda` or `cuda:N`. `auto` takes a GPU if there is one that works.
    matmul_precision
        The precision of the linear layers' products in training: `float32`, `bf16`, or `tf32`,
        which is for NVIDIA GPUs.

    Attributes
    ----------
    network_
        After `fit`, the trained module that `build` returned.
    inductive
        Whether `embed` treats each row independently, so that it can run in chunks and on new
        samples.
    replayable
        True asks for the `Steady` steps of an inherited `optimise` to be replayed as CUDA graphs. A
        subclass does not inherit the request, since its own losses may not be steady.
    needs_of_data
        The method's requirements on the data, as functions of `needs`.
    """

    epochs: Count = 100
    batch_size: BatchSize = 256
    learning_rate: Positive = 1e-3
    device: str = "auto"
    matmul_precision: Literal["float32", "tf32", "bf16"] = "float32"

    added_parameters: ClassVar[dict[str, Any]] = {"matmul_precision": "float32"}

    search_space = {
        "learning_rate": loguniform(1e-4, 3e-3),
        "scaling": ["minmax", "minmax_view", "standard"],
    }

    _has_checkpoints = True

    inductive: ClassVar[bool] = True

    replayable: ClassVar[bool]

    needs_of_data: ClassVar[Sequence[Callable[[np.ndarray], str | None]]] = ()

    def unsupported(self, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
        """Return a reason if all loss weights are zero, or if one of `needs_of_data` is not met.

        Parameters
        ----------
        view_dims
            The number of features of each view.
        mask
            N×V, true where a sample has a view.
        """
        weights = [getattr(self, name) for name in getattr(self, "loss_terms", {}).values()]
        if weights and not any(weights):
            return "every loss term has weight zero"
        for need in self.needs_of_data:
            if reason := need(mask):
                return reason
        return None

    def build(self, view_dims: Sequence[int]) -> torch.nn.Module:
        """Build the module that becomes `self.network_`. Subclasses implement this.

        Parameters
        ----------
        view_dims
            The number of features of each view.
        """
        raise NotImplementedError

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        """Train `self.network_`. Subclasses implement this.

        Parameters
        ----------
        trainer
            The training loop. Call `trainer.train` once per phase.
        views
            One scaled N×d tensor per view, on the device. Missing rows are zeros.
        mask
            N×V, true where a sample has a view.
        """
        raise NotImplementedError

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """Return the embedding, one row per sample. Subclasses implement this.

        It is called in eval mode, without gradients, and on chunks of rows if `inductive`.

        Parameters
        ----------
        views
            One scaled n×d tensor per view, on the device. Missing rows are zeros.
        mask
            n×V, true where a sample has a view.
        """
        raise NotImplementedError

    def assign(self, embedding: np.ndarray, refit: bool) -> np.ndarray:
        """Return the cluster of each row of an embedding, by k-means.

        Parameters
        ----------
        embedding
            The N×D output of `embed`.
        refit
            Whether to fit k-means again. It is False for new samples, which take the fitted
            centres.
        """
        if not refit:
            return self.kmeans_.predict(embedding)
        self.kmeans_: Any = fit_kmeans(embedding, self.n_clusters, self.random_state)
        return self.kmeans_.labels_

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        """Build and train the network, and return the clusters and embedding of the last epoch.

        Parameters
        ----------
        views
            One scaled N×d float32 array per view. Missing rows are zeros.
        mask
            N×V, true where a sample has a view.
        callback
            If not None, it is called after each epoch.
        """
        self.device_ = torch.device(resolve_device(self.device))
        tensors, observed = self._to_device(views, mask)
        if self.matmul_precision == "tf32" and self.device_.type == "cpu":
            warnings.warn("a CPU has no tf32, so it trained in float32", MethodNote, stacklevel=1)

        def snapshot() -> Snapshot:
            """Embed and cluster all samples with the current weights."""
            embedding = self._embedding(tensors, observed)
            return Snapshot(self.assign(embedding, refit=True), embedding)

        with self._seeded():
            self.network_: Any = self.build(self.view_dims_).to(self.device_)
            with rounded_products(self.network_, self.matmul_precision):
                trainer = nn.Trainer(callback, snapshot, _is_replayable(type(self)))
                self.optimise(trainer, tensors, observed)
        self.network_.zero_grad()
        return snapshot()

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """Return the embedding of new samples. The method must be `inductive`.

        Parameters
        ----------
        views
            One n×d array or DataFrame per fitted view. A missing view is a row of NaN.
        """
        name = type(self).__name__
        if not self.inductive:
            raise InputError(f"{name} embeds only the samples it was fitted on: use fit_predict.")
        return self._embedding(*self._to_device(*self.new_samples(views)))

    def predict(self, views: Sequence[Any]) -> np.ndarray:
        """Assign each new sample to a fitted cluster. The method must be `inductive`.

        Parameters
        ----------
        views
            One n×d array or DataFrame per fitted view. A missing view is a row of NaN.
        """
        return self.assign(self.transform(views), refit=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled method, and upgrade its network if an earlier release made it."""
        super().__setstate__(state)
        upgrade_network(self)

    def _to_device(self, views: list[np.ndarray], mask: np.ndarray) -> tuple[list[Tensor], Tensor]:
        """Return the views and the mask as tensors on the method's device."""
        tensors = [torch.from_numpy(view).to(self.device_).contiguous() for view in views]
        return tensors, torch.from_numpy(mask).to(self.device_)

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Seed torch's generators with `random_state` within the block, and restore them after."""
        gpus = [self.device_] if self.device_.type == "cuda" else []
        # What torch makes without naming a GPU, CUDA graphs too, goes to the current one.
        with torch.random.fork_rng(devices=gpus), torch.cuda.device(gpus[0] if gpus else -1):
            torch.default_generator.manual_seed(self.random_state)
            for gpu in gpus:
                torch.cuda.default_generators[gpu.index].manual_seed(self.random_state)
            yield

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Put the network in eval mode, without gradients, within a `with` block.

        The modes and the random state are restored afterwards, so training is not affected.
        """
        modes = {module: module.training for module in self.network_.modules()}
        self.network_.eval()
        try:
            with self._seeded(), torch.no_grad():
                yield
        finally:
            for module, training in modes.items():
                module.training = training

    @staticmethod
    def observed_latents(
        encoders: Iterable[Callable[[Tensor], Tensor]], views: list[Tensor], mask: Tensor
    ) -> list[Tensor]:
        """Encode each view's observed rows, and return N×D latents with zeros for the others.

        Parameters
        ----------
        encoders
            One encoder per view.
        views
            One N×d tensor per view.
        mask
            N×V, true where a sample has a view.
        """
        latents = []
        for encoder, view, rows in zip(encoders, views, mask.T, strict=True):
            observed = torch.cat([encoder(x) for x in view[rows].split(_CHUNK_ROWS)])
            zeros = view.new_zeros(len(view), observed.shape[1])
            latents.append(zeros.index_put((rows,), observed))
        return latents

    def _embedding(self, views: list[Tensor], mask: Tensor) -> np.ndarray:
        """Run `embed` in eval mode, in chunks if it is inductive, and check that it is finite."""
        step = _CHUNK_ROWS if self.inductive else len(mask)
        embedding = np.empty(0)
        with self.evaluating():
            for start in range(0, len(mask), step):
                rows = slice(start, start + step)
                part = self.embed([x[rows] for x in views], mask[rows]).cpu().numpy()
                if not start:
                    embedding = np.empty((len(mask), *part.shape[1:]), part.dtype)
                embedding[rows] = part
        if not np.isfinite(embedding).all():
            raise FloatingPointError("the embedding holds NaN or infinite values")
        return embedding


def _is_replayable(method: type[DeepMethod]) -> bool:
    """Return the class's own `replayable`, or else whether it alone implements `optimise`."""
    definers = {base for base in method.__mro__ if "optimise" in vars(base)} - {DeepMethod}
    return bool(vars(method).get("replayable", definers == {method}))


class SoftAssignmentMethod(DeepMethod):
    """The base class of deep methods whose network outputs cluster probabilities.

    The embedding is the N×K output of a cluster head, and the clusters are its argmax. A subclass
    implements `build` and `optimise`. The parameters are those of `DeepMethod`.
    """

    def assign(self, embedding: np.ndarray, refit: bool) -> np.ndarray:
        """Return the most probable cluster of each row.

        Parameters
        ----------
        embedding
            The N×K soft assignments.
        refit
            Ignored, since there is nothing to fit.
        """
        return embedding.argmax(axis=1)

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """Apply the network's `encoders` and `cluster_head`, and average over the observed views.

        Parameters
        ----------
        views
            One n×d tensor per view. Missing rows are zeros.
        mask
            n×V, true where a sample has a view.
        """
        nets = self.network_
        assigners = [torch.nn.Sequential(encoder, nets.cluster_head) for encoder in nets.encoders]
        assignments = torch.stack(self.observed_latents(assigners, views, mask))
        return assignments.sum(dim=0) / mask.sum(dim=1, keepdim=True)
