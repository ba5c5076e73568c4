"""The independent random streams that one seed gives."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """The purposes that each get a random stream of their own."""

    MASK = 0
    SHUFFLE = 1
    MODEL = 2
    DATA = 3
    LINKS = 4
    TRIALS = 5
    HOLDOUT = 6


def random_stream(seed: int, stream: Stream) -> np.random.RandomState:
    """Return the random generator of one purpose under a seed.

    Parameters
    ----------
    seed
        The run's seed.
    stream
        What the random numbers are for.
    """
    # NumPy freezes RandomState's draws across releases, but not Generator's.
    sequence = np.random.SeedSequence(seed, spawn_key=(int(stream),))
    return np.random.RandomState(np.random.PCG64(sequence))
