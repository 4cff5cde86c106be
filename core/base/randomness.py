"""What a `random_state` parameter stands for."""

import threading
from typing import Annotated, Any, TypeAlias

import numpy as np
from annotated_types import Ge, Lt

Seed: TypeAlias = Annotated[int, Ge(0), Lt(2**32)] | np.random.RandomState | None

_own = threading.local()


def random_state(seed: Seed) -> Any:
    """NumPy's legacy generator, whose draws never change, so that a seed gives scikit-learn's.

    That of an integer is good until the thread's next call: seeding takes a twentieth of making.
    """
    if seed is None:
        return np.random
    if isinstance(seed, np.random.RandomState):
        return seed
    if not hasattr(_own, "state"):
        _own.state = np.random.RandomState()
    _own.state.seed(seed)
    return _own.state
