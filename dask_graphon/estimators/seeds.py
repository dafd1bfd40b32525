"""The `random_state` parameter."""

import secrets

import numpy as np

from dask_graphon.errors import check_integer

type Seed = int | np.random.RandomState | np.random.Generator | None


def validate_seed(random_state: Seed) -> int | None:
    """Return `random_state` as it is stored. A generator cannot be stored, so it becomes None."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator | None):
        return None
    return check_integer("random_state", random_state, 0)


def draw_seed(random_state: Seed) -> int:
    """Return a 32-bit seed. As in scikit-learn, each call advances a generator."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    seed = validate_seed(random_state)
    return secrets.randbits(32) if seed is None else seed % 2**32
