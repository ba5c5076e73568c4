"""Training: shuffle the rows, hide what the mask hides, scale, fit and unshuffle.

No true class comes in here, so no method can be handed one.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from imvc.bench.plan.run_spec import Settings
from imvc.bench.plugins.global_state import allows_tf32
from imvc.bench.run.hardware import device_of
from imvc.bench.run.isolation import isolated, warm_up
from imvc.bench.run.meter import PeakMemory, clocks, parameter_count
from imvc.bench.run.recorder import Fitted, Recorder, shared_judge
from imvc.bench.run.task import Conditions
from imvc.datasets.masks import hide
from imvc.datasets.streams import Stream, random_stream
from imvc.methods.core.base import Snapshot
from imvc.methods.core.checkpoints import keeping_last_epochs, remember
from imvc.methods.core.compiling import compiling
from imvc.methods.core.contract import checked_answer, fit_predict, unsupported_reason


class DeclinedError(Exception):
    """Raised when a method cannot take the data. The message gives the reason."""


class Samples(NamedTuple):
    """The prepared views of some samples, and their N×V mask."""

    views: Sequence[np.ndarray]
    mask: np.ndarray


def shuffle(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the order in which a method gets the rows, and the order that puts them back.

    Files are often sorted by class, so the row number alone would give the labels away.
    """
    order = random_stream(seed, Stream.SHUFFLE).permutation(n_rows)
    return order, np.argsort(order)


def fit(
    settings: Settings,
    views: Sequence[np.ndarray],
    mask: np.ndarray,
    n_clusters: int,
    seed: int,
    conditions: Conditions,
    on_epoch: Callable[[int], None] = lambda epoch: None,
    random_state: int | None = None,
    held_out: Samples | None = None,
) -> Fitted:
    """Fit a method on the masked views, and return its clusters, curves and cost.

    Parameters
    ----------
    settings
        The method and its parameters.
    views
        The prepared views, each N×d.
    mask
        N×V, true where a sample has a view.
    n_clusters
        The number of clusters to find.
    seed
        Determines the shuffle, and the default `random_state`.
    conditions
        The device, the threads, and the other choices that are not part of a run's id.
    on_epoch
        Called with each epoch that the method reports.
    random_state
        The method's seed.
    held_out
        Samples that go only to the method's `predict`, once its training has ended.
    """
    if random_state is None:
        random_state = int(random_stream(seed, Stream.MODEL).randint(2**31 - 1))
    order, inverse_order = shuffle(len(mask), seed)
    contract = settings.method.contract

    def unshuffled(raw: Any) -> Snapshot:
        """Validate the method's answer, and put its rows back in the original order."""
        labels, embedding = checked_answer(raw, len(mask))
        return Snapshot(
            labels[inverse_order], None if embedding is None else embedding[inverse_order]
        )

    restorers: dict[int, Callable[[], None]] = {}

    def on_checkpoint(epoch: int, raw: Any) -> None:
        """Save the model's state, if it must later predict held-out samples at this epoch."""
        if held_out and contract.restores_checkpoints:
            restorers[epoch] = remember(model, raw)

    judge = shared_judge(views, mask, n_clusters)
    recorder = Recorder(
        unshuffled, judge, settings.epochs, conditions.snapshots, on_epoch, on_checkpoint
    )
    warm_up()
    with (
        compiling(conditions.compile) as compiler,
        PeakMemory(device_of(settings.method, conditions.device)) as memory,
        settings.method.import_scope.entered(),
        settings.method.watching(
            settings.params.values(), hashlib.sha256(mask.tobytes()).hexdigest()
        ),
        keeping_last_epochs(),
        isolated(random_state, conditions.threads, settings.method.torch_settings) as notes,
    ):
        started = clocks()
        model = contract.create(settings.params, n_clusters, random_state, conditions.device)
        if reason := unsupported_reason(model, tuple(x.shape[1] for x in views), mask[order]):
            raise DeclinedError(reason)
        given = hide((x[order] for x in views), mask[order])
        scale = contract.scaling(given, settings.params)
        given = scale(given)
        before = [view.tobytes() for view in given] if conditions.watches_input else None
        raw = fit_predict(model, given, recorder.callback(), overwrite=before is None)
        wall, processor = clocks() - started - recorder.seconds
        tf32 = allows_tf32()
        if held_out:
            predicted = _predict(model, held_out, scale, seed, restorers)
    fitted = recorder.finish(unshuffled(raw))
    if held_out:
        *earlier, last = fitted.checkpoints
        fitted.predicted = {epoch: predicted[epoch] for epoch in earlier if epoch in predicted}
        fitted.predicted[last] = predicted[None]
    fitted.notes = notes
    fitted.compiled = compiler.is_used
    fitted.tf32 = tf32
    if np.shape(weights := getattr(model, "view_weights_", ())) == (len(views),):
        fitted.view_weights = np.asarray(weights)
    fitted.cost = {"fit_seconds": float(wall), "cpu_seconds": float(processor), **memory.columns()}
    fitted.cost["n_parameters"] = parameter_count(model)
    if len(fitted.epoch_ends) > 1:  # the first epoch includes the set-up, so it is left out
        epochs = list(fitted.losses)
        ends = fitted.epoch_ends
        fitted.cost["epoch_seconds"] = (ends[-1] - ends[0]) / (epochs[-1] - epochs[0])
    if before is not None:
        fitted.changed_input = before != [np.asarray(view).tobytes() for view in given]
    return fitted


def _predict(
    model: Any,
    samples: Samples,
    scale: Callable[[list[np.ndarray]], list[np.ndarray]],
    seed: int,
    restorers: Mapping[int, Callable[[], None]],
) -> dict[int | None, np.ndarray]:
    """Return the samples' clusters by the fitted model (under None), and at each checkpoint."""
    views, mask = samples
    order, inverse_order = shuffle(len(mask), seed)

    def clusters() -> np.ndarray:
        """Predict with the model's current state, in the samples' original order."""
        given = scale(hide((view[order] for view in views), mask[order]))
        return checked_answer(model.predict(given), len(mask)).labels[inverse_order]

    predicted: dict[int | None, np.ndarray] = {None: clusters()}
    for epoch, restore in restorers.items():
        restore()
        predicted[epoch] = clusters()
    return predicted
