"""Arrays that are laid out for the kernels."""

from tokpipe.kernels.simd import KEY as OVERRUN
from tokpipe.kernels.simd import PADDING, padded

__all__ = ["OVERRUN", "PADDING", "padded"]
