"""Compilation of a training step by torch.compile, with CUDA graphs on a GPU."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from imvc.methods.core.compiling import Request
from imvc.methods.nn.replay import Step


@dataclass(frozen=True)
class Eager:
    """A training step that is never compiled, even under `--compile`.

    Parameters
    ----------
    step
        A function from a batch to its weighted losses by name.
    """

    step: Step

    def __call__(self, batch: Any) -> Mapping[str, Tensor]:
        """Run the step on a batch, and return its losses."""
        return self.step(batch)


def compiled(step: Step, request: Request, on_gpu: bool) -> Step:
    """Return the step under torch.compile, or unchanged if it is `Eager`."""
    if isinstance(step, Eager):
        return step
    if not request.is_used:
        torch.compiler.reset()  # what earlier runs compiled would count against torch's limit
        request.is_used = True
    # torch would start a compiling process per core, in every worker.
    options = {"triton.cudagraphs": on_gpu, "compile_threads": 1}
    traced = torch.compile(
        step,
        backend=request.backend,
        dynamic=False,
        options=options if request.backend == "inductor" else None,  # type: ignore[arg-type]
    )

    def run(batch: Any) -> Mapping[str, Tensor]:
        """Run the compiled step, and return copies of its losses."""
        torch.compiler.cudagraph_mark_step_begin()
        try:
            # A CUDA graph writes each step's outputs over those of the step before.
            return {name: loss.clone() for name, loss in traced(batch).items()}
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = str(getattr(error, "inner_exception", error)).strip().partition("\n")[0]
            raise RuntimeError(f"torch.compile failed ({cause}). Leave out --compile") from error

    return run
