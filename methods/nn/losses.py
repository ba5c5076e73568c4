"""Losses that several methods share. B is the batch size, D the width and V the views.

A batch may hold no row of the kind that a loss needs. Each loss is then 0, with a gradient of 0.
"""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

_EPSILON = sys.float_info.epsilon
_LARGE = 1024  # from this many rows, the similarity matrix no longer fits in the cache


def mutual_information_loss(first: Tensor, second: Tensor, alpha: float = 1.0) -> Tensor:
    """Return the negative mutual information of two views' soft assignments.

    The loss is −Σ P (ln P − α ln a − α ln b), for the symmetrised joint distribution P and its
    marginals a and b.

    Parameters
    ----------
    first
        B×D soft assignments.
    second
        Those of the same samples in another view.
    alpha
        At 1 the loss is minus the mutual information. More also rewards the marginals' entropy.
    """
    if not len(first):
        return first.sum()
    joint = first.T @ second
    joint = joint + joint.T
    joint = joint / joint.sum()
    log_marginal = joint.sum(dim=1).clamp_min(_EPSILON).log()  # a = b, since P is symmetric
    joint = joint.clamp_min(_EPSILON)
    return 2 * alpha * (joint.sum(dim=1) * log_marginal).sum() - (joint * joint.log()).sum()


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """Return the …×n×m squared distances between the rows of …×n×D and …×m×D tensors."""

    def norms(x: Tensor) -> Tensor:
        """Return each row's squared length."""
        return x.square().sum(dim=-1, keepdim=True)

    # ‖x − y‖² = [−2x, ‖x‖², 1] · [y, 1, ‖y‖²], which leaves no n×m pass outside the product.
    left = torch.cat([-2 * first, norms(first), torch.ones_like(first[..., :1])], dim=-1)
    right = torch.cat([second, torch.ones_like(second[..., :1]), norms(second)], dim=-1)
    return left @ right.mT


def linear_mmd(samples: Tensor, reference: Tensor) -> Tensor:
    """Return the MMD² between each view's samples and the reference, with the kernel xᵀy.

    Parameters
    ----------
    samples
        V×B×D: a batch in each view.
    reference
        B×D: the batch to compare each view with.
    """
    if not len(reference):
        return samples.sum(dim=(1, 2))
    return (samples.mean(dim=1) - reference.mean(dim=0)).square().sum(dim=1)


class _MeanKernel(torch.autograd.Function):
    """The mean over each n×m block of Σ_b (exp(−d/b) − 1).

    Autograd would keep and revisit one block per bandwidth; their summed slope is enough.
    The −1 cancels out of an MMD, and keeps float32's digits where d ≪ b.
    """

    @staticmethod
    def forward(ctx: Any, distances: Tensor, bandwidths: Sequence[float]) -> Tensor:
        """Return each block's mean kernel value, and save the slope."""
        means = distances.new_zeros(len(distances))
        slope = torch.full_like(distances, -sum(1 / bandwidth for bandwidth in bandwidths))
        kernel = torch.empty_like(distances)
        for bandwidth in bandwidths:
            torch.mul(distances, -1 / bandwidth, out=kernel).expm1_()
            # Not +=, after which torch 2.11 compiles this function with a zero gradient.
            means = means + kernel.mean(dim=(1, 2))
            slope.add_(kernel, alpha=-1 / bandwidth)
        ctx.save_for_backward(slope)
        return means

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        """Return the gradient of the distances, from the saved slope."""
        (slope,) = ctx.saved_tensors
        return slope * (gradient / slope[0].numel())[:, None, None], None


def gaussian_mmd(samples: Tensor, reference: Tensor, bandwidths: Sequence[float]) -> Tensor:
    """Return the biased MMD² between each view's samples and the reference, with Gaussian kernels.

    Parameters
    ----------
    samples
        V×B×D: a batch in each view.
    reference
        B×D: the batch to compare each view with.
    bandwidths
        The b of the kernel Σ_b exp(−‖x − y‖²/b).
    """
    if not len(reference):
        return samples.sum(dim=(1, 2))
    n_views = len(samples)
    references = reference.expand(n_views + 1, -1, -1)
    distances = squared_distances(
        torch.cat([samples, samples, references[:1]]), torch.cat([samples, references])
    )
    within, across, own = _MeanKernel.apply(distances, bandwidths).split(n_views)
    return within - 2 * across + own


def median_mmd(samples: Tensor, reference: Tensor) -> Tensor:
    """Return `gaussian_mmd` with one bandwidth: the median squared distance of the 2B pooled rows.

    Parameters
    ----------
    samples
        V×B×D: a batch in each view.
    reference
        B×D: the batch to compare each view with.
    """
    size = len(reference)
    if not size:
        return samples.sum(dim=(1, 2))
    pooled = torch.cat([samples, reference.expand_as(samples)], dim=1)
    distances = squared_distances(pooled, pooled).clamp_min(0)
    rows, columns = torch.triu_indices(2 * size, 2 * size, offset=1, device=samples.device)
    median = distances.detach()[:, rows, columns].median(dim=1).values.clamp_min(_EPSILON)
    kernel = torch.exp(-distances / median[:, None, None])
    signs = torch.cat([reference.new_ones(size), -reference.new_ones(size)]) / size
    return kernel @ signs @ signs


def nt_xent(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Return the NT-Xent contrastive loss, in which each of 2n rows must pick out its partner.

    Parameters
    ----------
    first
        …×n×D. Leading dimensions hold separate problems, whose losses are averaged.
    second
        The partners, row for row.
    temperature
        The divisor of the cosine similarities.
    """
    if not first.numel():
        return first.sum()
    rows = torch.nn.functional.normalize(torch.cat([first, second], dim=-2), dim=-1)
    if rows.is_cpu and rows.shape[-2] >= _LARGE and not torch.compiler.is_compiling():
        return _LargeContrast.apply(rows, temperature)
    return _contrast(rows, temperature)


class _LargeContrast(torch.autograd.Function):
    """The loss of `_contrast`, computed in one 2n×2n array where autograd would fill six."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, temperature: float) -> Tensor:
        """Return the loss, and save the softmax's numerators and denominators."""
        logits = (rows / temperature) @ rows.mT
        half = rows.shape[-2] // 2
        matched = logits.diagonal(half, -2, -1).mean()  # it is symmetric
        logits.diagonal(0, -2, -1).fill_(-torch.inf)
        peaks = logits.amax(dim=-1, keepdim=True)
        sums = logits.sub_(peaks).exp_().sum(dim=-1, keepdim=True)
        ctx.temperature = temperature
        ctx.save_for_backward(rows, logits, sums)
        return (peaks + sums.log()).mean() - matched

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        """Return the gradient of the rows."""
        rows, weights, sums = ctx.saved_tensors
        if torch.is_grad_enabled():  # for a second derivative
            loss = _contrast(rows, ctx.temperature)
            return torch.autograd.grad(loss, rows, gradient, create_graph=True)[0], None
        pulls = weights @ rows / sums + weights.mT @ (rows / sums)
        pulls -= 2 * rows.roll(rows.shape[-2] // 2, dims=-2)
        return pulls * (gradient / (ctx.temperature * sums.numel())), None


def _contrast(rows: Tensor, temperature: float) -> Tensor:
    """Return NT-Xent for …×2n×D unit rows, in which row i's partner is row n + i."""
    logits = (rows / temperature) @ rows.mT
    logits.diagonal(dim1=-2, dim2=-1).fill_(-torch.inf)
    size = rows.shape[-2]
    partners = torch.arange(size, device=rows.device).roll(size // 2).expand(rows.shape[:-1])
    return torch.nn.functional.cross_entropy(logits.reshape(-1, size), partners.reshape(-1))


def imbalance(assignments: Tensor) -> Tensor:
    """Return ln K + Σ p ln p for the mean assignment p, which is 0 if the clusters are balanced.

    Parameters
    ----------
    assignments
        B×K soft assignments.
    """
    if not len(assignments):
        return assignments.sum()
    shares = assignments.mean(dim=0)
    return math.log(len(shares)) + (shares * shares.clamp_min(_EPSILON).log()).sum()


def cluster_contrast(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Return NT-Xent over the K columns of two soft assignments, plus the imbalance of each.

    Parameters
    ----------
    first
        B×K soft assignments.
    second
        Those of the same samples in another view.
    temperature
        As in `nt_xent`.
    """
    return nt_xent(first.T, second.T, temperature) + imbalance(first) + imbalance(second)


def summed_mse(outputs: Iterable[Tensor], targets: Iterable[Tensor]) -> Tensor:
    """Return the sum of the mean squared errors between the outputs and their targets.

    Parameters
    ----------
    outputs
        The predictions, such as one reconstruction per view.
    targets
        One tensor of the same shape for each output.
    """
    pairs = zip(outputs, targets, strict=True)
    return total(mse_loss(a, b) if a.numel() else a.sum() for a, b in pairs)


def total(losses: Iterable[Tensor]) -> Tensor:
    """Return the sum of scalar losses.

    Parameters
    ----------
    losses
        One scalar tensor or more.
    """
    return torch.stack(list(losses)).sum()
