"""Dropout whose CPU masks come from a fast generator.

torch draws them one at a time, which takes a fifth of SURE's and MCAC's training.
"""

import numpy as np
import torch
from torch import Tensor, nn


def _kept(like: Tensor, p: float) -> Tensor:
    """Ones, with zeros at chance p. torch's generator gives the seed, and so still decides."""
    seed = int(torch.randint(2**62, (), device="cpu"))
    words = np.random.SFC64(seed).random_raw((like.numel() + 1) // 2).view(np.uint32)
    kept = words[: like.numel()] >= np.uint32(p * 2**32)
    return torch.from_numpy(kept.view(np.uint8)).view(like.shape).to(like.dtype)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.is_cpu and 0 < self.p < 1 and not torch.compiler.is_compiling():
            return input * _kept(input, self.p).div_(1 - self.p)
        return super().forward(input)
