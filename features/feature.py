"""What every grey-level feature provides."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Feature(NamedTuple):
    """A map of one float32 image, with grey levels 0 to 255 and dark vessels, to another."""

    compute: Callable[[np.ndarray], np.ndarray]
    reach: int  # pixels further away than this have no effect, which makes tiling exact
