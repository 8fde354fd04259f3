"""The two array types that all packages pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # RGB, channels last
Floats = NDArray[np.floating[Any]]
