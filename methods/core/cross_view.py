"""The model under COMP, DCP and HSACC: an autoencoder per view, and predictors between latents.

It trains on the complete samples, predicts each missing latent from an observed one, and clusters
the concatenated latents. The three methods differ in their losses.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations
from typing import ClassVar, Literal

import torch
from torch import Tensor

from imvc.methods import nn
from imvc.methods.core import needs
from imvc.methods.core.base import MethodNote
from imvc.methods.core.deep import DeepMethod
from imvc.methods.core.parameters import Count, Share, Widths

Predict = Callable[[Tensor, int, int], Tensor]
Pair = tuple[int, int]


class CrossViewNetwork(torch.nn.Module):
    """An autoencoder per view, and the predictors between the views' latents."""

    def __init__(self, view_dims: Sequence[int], hidden: Sequence[int], latent_dim: int) -> None:
        super().__init__()
        stack = partial(nn.mlp, batch_norm=True)
        widths = [(dim, *hidden, latent_dim) for dim in view_dims]
        self.encoders = torch.nn.ModuleList(stack(w, output="softmax") for w in widths)
        self.decoders = torch.nn.ModuleList(stack(w[::-1], output="hidden") for w in widths)
        self.predictors = torch.nn.ModuleDict()

    def forward(self, views: list[Tensor]) -> list[Tensor]:
        """Encode each view into its B×D latents Z^v, whose rows sum to 1."""
        return nn.apply_each(self.encoders, views)

    def predict(self, latent: Tensor, source: int, target: int) -> Tensor:
        """Predict the latents of view `target` from those of view `source`."""
        return self.predictors[f"{source}_{target}"](latent)


def mean_prediction(latents: list[Tensor], mask: Tensor, target: int, predict: Predict) -> Tensor:
    """Return the latents of `target`, with gaps filled by the observed views' mean prediction."""
    completed = latents[target].clone()
    share = 1 / mask.sum(dim=1, keepdim=True).to(completed.dtype)
    for source, latent in enumerate(latents):
        rows = mask[:, source] & ~mask[:, target]
        if rows.any():
            completed[rows] += predict(latent[rows], source, target) * share[rows]
    return completed


def complete_from_all(latents: list[Tensor], mask: Tensor, predict: Predict) -> list[Tensor]:
    """Complete each view from all observed views. `latents` are N×D, with zeros where missing."""
    return [mean_prediction(latents, mask, target, predict) for target in range(len(latents))]


def complete_through_core(latents: list[Tensor], mask: Tensor, predict: Predict) -> list[Tensor]:
    """Complete view 0 from the observed views, and then every other view from view 0."""
    completed = [mean_prediction(latents, mask, 0, predict)]
    for target in range(1, len(latents)):
        rows = ~mask[:, target]
        completed.append(latents[target].index_put((rows,), predict(completed[0][rows], 0, target)))
    return completed


class CrossViewMethod(DeepMethod):
    """The base class of methods that predict a missing view's latents from the observed views.

    It trains an autoencoder per view and the predictors on the complete samples, and runs k-means
    on the concatenated, completed latents. A subclass implements `losses`, and its `loss_terms`
    include `rec` and its `prediction_term`. The other parameters are those of `DeepMethod`.

    Parameters
    ----------
    hidden
        The widths of each encoder's hidden layers. The decoders mirror them.
    latent_dim
        The width of each view's latents.
    warmup
        The share of the epochs that passes before the predictors start to train.

    Attributes
    ----------
    prediction_term
        The name of the loss term that trains the predictors.
    last_batch
        Whether each epoch's last batch is trained on (`keep`) or not (`drop`).
    """

    scaling = "auto"  # the decoders end in ReLU, and cannot rebuild negative features
    epochs: Count = 500
    learning_rate = 1e-4
    hidden: Widths = (1024, 1024, 1024)
    latent_dim: Count = 128
    warmup: Share = 0.2

    needs_of_data = (needs.several_views, needs.complete_samples)
    prediction_term: ClassVar[str]
    last_batch: ClassVar[Literal["keep", "drop"]]

    def losses(self, batch: list[Tensor], predicting: bool) -> dict[str, Tensor]:
        """Return a batch's weighted loss terms by name. Subclasses implement this.

        A term whose weight is zero is left out, and runs no network.

        Parameters
        ----------
        batch
            One B×d tensor per view, of complete samples.
        predicting
            Whether to include the prediction term.
        """
        raise NotImplementedError

    def build(self, view_dims: Sequence[int]) -> CrossViewNetwork:
        """Build the autoencoders and the predictors.

        Parameters
        ----------
        view_dims
            The number of features of each view.
        """
        network = CrossViewNetwork(view_dims, self.hidden, self.latent_dim)
        for (source, target), predictor in self.build_predictors(len(view_dims)).items():
            network.predictors[f"{source}_{target}"] = predictor
        return network

    def predicted_pairs(self, n_views: int) -> list[Pair]:
        """Return the (source, target) views that have a predictor: by default, all ordered pairs.

        Parameters
        ----------
        n_views
            The number of views.
        """
        return list(permutations(range(n_views), 2))

    def build_predictors(self, n_views: int) -> dict[Pair, torch.nn.Module]:
        """Build a predictor for each of `predicted_pairs`, and return them by pair.

        Parameters
        ----------
        n_views
            The number of views.
        """
        return {pair: self.predictor() for pair in self.predicted_pairs(n_views)}

    def predictor(self, hidden: Sequence[int] = (128, 256, 128, 256, 128)) -> torch.nn.Module:
        """Build one predictor: an MLP between latents, with BatchNorm and a softmax output.

        Parameters
        ----------
        hidden
            The widths of its hidden layers.
        """
        widths = (self.latent_dim, *hidden, self.latent_dim)
        return nn.mlp(widths, batch_norm=True, output="softmax")

    def has_core_view(self, n_views: int) -> bool:
        """Return whether missing views are completed through view 0, or from all observed ones.

        Parameters
        ----------
        n_views
            The number of views.
        """
        return True

    def reconstruction_error(self, batch: list[Tensor], latents: list[Tensor]) -> Tensor:
        """Return the reconstruction loss Σ_v mse(g_v(Z^v), X^v), where g_v is view v's decoder.

        Parameters
        ----------
        batch
            The inputs X^v, one B×d tensor per view.
        latents
            Their latents Z^v, one B×D tensor per view.
        """
        return nn.summed_mse(nn.apply_each(self.network_.decoders, latents), batch)

    def prediction_error(self, latents: list[Tensor]) -> Tensor:
        """Return the prediction loss Σ_(u,v) mse(G_uv(Z^u), Z^v). The target is not detached.

        Parameters
        ----------
        latents
            The latents Z^v, one B×D tensor per view.
        """
        pairs = self.predicted_pairs(len(latents))
        predicted = [self.network_.predict(latents[u], u, v) for u, v in pairs]
        return nn.summed_mse(predicted, [latents[v] for _, v in pairs])

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        """Train on the complete samples, first without the prediction term and then with it.

        Parameters
        ----------
        trainer
            The training loop.
        views
            One N×d tensor per view. Missing rows are zeros.
        mask
            N×V, true where a sample has a view.
        """
        complete = mask.all(dim=1).nonzero()[:, 0]
        self._warn_of_deviations(len(complete), has_gaps=len(complete) < len(mask))
        has_negatives = any(view.amin(dim=1)[complete].min() < 0 for view in views)
        if has_negatives and getattr(self, self.loss_terms["rec"]):
            note = "some features are negative, which its decoders cannot rebuild: use minmax"
            warnings.warn(note, MethodNote, stacklevel=1)

        def batches() -> Iterator[list[Tensor]]:
            """Yield one epoch's batches of complete samples."""
            for (rows,) in nn.minibatches([complete], self.batch_size, self.last_batch):
                yield [view.index_select(0, rows) for view in views]

        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        phases = nn.split_epochs(self.epochs, (self.warmup, 1 - self.warmup))
        for predicting, epochs in zip((False, self._trains_predictors), phases, strict=True):
            step = nn.Steady(partial(self.losses, predicting=predicting))
            trainer.train(step, batches, optimizer, epochs)

    def complete(self, latents: list[Tensor], mask: Tensor) -> list[Tensor]:
        """Return the latents with the missing ones predicted.

        If the predictors are not trained, a missing latent is the mean of the observed ones.

        Parameters
        ----------
        latents
            One N×D tensor per view. Missing rows are zeros.
        mask
            N×V, true where a sample has a view.
        """
        if not self._trains_predictors:
            return complete_from_all(latents, mask, lambda z, _u, _v: z)
        route = complete_through_core if self.has_core_view(len(latents)) else complete_from_all
        return route(latents, mask, self.network_.predict)

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """Return the completed latents of all views, concatenated.

        Parameters
        ----------
        views
            One n×d tensor per view. Missing rows are zeros.
        mask
            n×V, true where a sample has a view.
        """
        latents = self.observed_latents(self.network_.encoders, views, mask)
        return torch.cat(self.complete(latents, mask), dim=1)

    @property
    def _trains_predictors(self) -> bool:
        """Return whether the prediction term has a positive weight."""
        return getattr(self, self.loss_terms[self.prediction_term]) > 0

    def _warn_of_deviations(self, n_complete: int, has_gaps: bool) -> None:
        """Warn if a sole batch is kept, or if gaps must be filled without trained predictors."""
        if self.last_batch == "drop" and n_complete <= self.batch_size:
            note = (
                "the complete samples fit in one batch, which the released code would drop; "
                "it is trained on here"
            )
            warnings.warn(note, MethodNote, stacklevel=1)
        if has_gaps and not self._trains_predictors:
            note = (
                f"without {self.prediction_term.upper()} no predictor is trained, so a missing "
                "latent is the mean of the sample's observed latents"
            )
            warnings.warn(note, MethodNote, stacklevel=1)
