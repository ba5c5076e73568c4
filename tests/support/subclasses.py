"""Honest subclasses of HSACC that a CUDA graph would get wrong."""

from functools import partial

from imvc.methods import HSACC, nn


class Ramp(HSACC):
    """A weight rises with each step, which a replay would freeze."""

    def losses(self, batch, predicting):
        self.step_count_ = getattr(self, "step_count_", 0) + 1
        terms = super().losses(batch, predicting)
        return terms | {"mmi": terms["mmi"] * min(1, self.step_count_ / 100)}


class Confident(HSACC):
    """A term takes only some rows, whose number a capture cannot wait for."""

    def losses(self, batch, predicting):
        first, second = self.network_(batch)
        gaps = (first - second)[first.amax(dim=1) > 0.1]
        return super().losses(batch, predicting) | {"gap": gaps.square().sum() / len(first)}


class Kept(HSACC):
    """The model holds its step, so that only the garbage collector can free it."""

    def optimise(self, trainer, views, mask):
        complete = [view[mask.all(dim=1)] for view in views]
        self.step = nn.Steady(partial(self.losses, predicting=True))
        batches = partial(nn.minibatches, complete, self.batch_size, "drop")
        trainer.train(self.step, batches, nn.adam(self.network_.parameters(), 1e-3), self.epochs)


def asking(method):
    return type(method.__name__, (method,), {"replayable": True})
