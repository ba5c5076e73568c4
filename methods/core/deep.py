"""The shell of a method that trains networks: seeding, the device, snapshots and new samples."""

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
    """Subclasses write `build`, `optimise` and `embed`.

    The last two get the scaled views on the device, missing rows as zeros, and the N×V mask.
    """

    epochs: Count = 100
    batch_size: BatchSize = 256
    learning_rate: Positive = 1e-3
    device: str = "auto"
    matmul_precision: Literal["float32", "tf32", "bf16"] = "float32"
    """Of the linear layers in training. `tf32` is for NVIDIA cards."""

    added_parameters: ClassVar[dict[str, Any]] = {"matmul_precision": "float32"}

    search_space = {
        "learning_rate": loguniform(1e-4, 3e-3),
        "scaling": ["minmax", "minmax_view", "standard"],
    }

    _has_checkpoints = True

    inductive: ClassVar[bool] = True
    """`embed` treats each row alone, so it can run in chunks and on new samples."""

    replayable: ClassVar[bool]
    """True asks a card to replay the `Steady` steps of an inherited `optimise`. A subclass does
    not inherit the request, since its own losses may not be steady."""

    needs_of_data: ClassVar[Sequence[Callable[[np.ndarray], str | None]]] = ()

    def unsupported(self, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
        weights = [getattr(self, name) for name in getattr(self, "loss_terms", {}).values()]
        if weights and not any(weights):
            return "every loss term has weight zero"
        return next(filter(None, (need(mask) for need in self.needs_of_data)), None)

    def build(self, view_dims: Sequence[int]) -> torch.nn.Module:
        """The networks, which become `self.network_`."""
        raise NotImplementedError

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        """Train `self.network_`, with one call of `trainer.train` per phase."""
        raise NotImplementedError

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """One row per sample. Called in eval mode, without gradients."""
        raise NotImplementedError

    def assign(self, embedding: np.ndarray, refit: bool) -> np.ndarray:
        """The clusters of an embedding, by k-means. `refit` is False for new samples."""
        if not refit:
            return self.kmeans_.predict(embedding)
        self.kmeans_: Any = fit_kmeans(embedding, self.n_clusters, self.random_state)
        return self.kmeans_.labels_

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        self.device_ = torch.device(resolve_device(self.device))
        tensors, observed = self._to_device(views, mask)
        if self.matmul_precision == "tf32" and self.device_.type == "cpu":
            warnings.warn("a CPU has no tf32, so it trained in float32", MethodNote, stacklevel=1)

        def snapshot() -> Snapshot:
            embedding = self._embedding(tensors, observed)
            return Snapshot(self.assign(embedding, refit=True), embedding)

        with self._seeded():
            self.network_: Any = self.build(self.view_dims_).to(self.device_)
            with rounded_products(self.network_, self.matmul_precision):
                trainer = nn.Trainer(callback, snapshot, _asks_for_replays(type(self)))
                self.optimise(trainer, tensors, observed)
        self.network_.zero_grad()
        return snapshot()

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """The embedding of new samples, which may be incomplete."""
        name = type(self).__name__
        if not self.inductive:
            raise InputError(f"{name} embeds only the samples it was fitted on: use fit_predict.")
        return self._embedding(*self._to_device(*self.new_samples(views)))

    def predict(self, views: Sequence[Any]) -> np.ndarray:
        """The fitted cluster of each new sample."""
        return self.assign(self.transform(views), refit=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        upgrade_network(self)

    def _to_device(self, views: list[np.ndarray], mask: np.ndarray) -> tuple[list[Tensor], Tensor]:
        tensors = [torch.from_numpy(view).to(self.device_).contiguous() for view in views]
        return tensors, torch.from_numpy(mask).to(self.device_)

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """torch's generators start from `random_state`, and are put back afterwards."""
        cards = [self.device_] if self.device_.type == "cuda" else []
        # What torch makes without naming a card, CUDA graphs too, goes to the current one.
        with torch.random.fork_rng(devices=cards), torch.cuda.device(cards[0] if cards else -1):
            torch.default_generator.manual_seed(self.random_state)
            for card in cards:
                torch.cuda.default_generators[card.index].manual_seed(self.random_state)
            yield

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Eval mode without gradients. Afterwards, training goes on as if nothing had happened."""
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
        """Each view's observed rows through its encoder, with zeros for the others."""
        latents = []
        for encoder, view, rows in zip(encoders, views, mask.T, strict=True):
            observed = torch.cat([encoder(x) for x in view[rows].split(_CHUNK_ROWS)])
            latents.append(
                view.new_zeros(len(view), observed.shape[1]).index_put((rows,), observed)
            )
        return latents

    def _embedding(self, views: list[Tensor], mask: Tensor) -> np.ndarray:
        step, embedding = _CHUNK_ROWS if self.inductive else len(mask), np.empty(0)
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


def _asks_for_replays(method: type[DeepMethod]) -> bool:
    """Return whether the class says so, or has written every `Steady` step that it can run."""
    authors = {base for base in method.__mro__ if "optimise" in vars(base)} - {DeepMethod}
    return bool(vars(method).get("replayable", authors == {method}))


class SoftAssignmentMethod(DeepMethod):
    """Its embedding is the N×K output of a cluster head, and its clusters are the argmax."""

    def assign(self, embedding: np.ndarray, refit: bool) -> np.ndarray:
        return embedding.argmax(axis=1)

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """The network's `cluster_head` after its `encoders`, averaged over the observed views."""
        nets = self.network_
        assigners = [torch.nn.Sequential(encoder, nets.cluster_head) for encoder in nets.encoders]
        assignments = torch.stack(self.observed_latents(assigners, views, mask))
        return assignments.sum(dim=0) / mask.sum(dim=1, keepdim=True)
