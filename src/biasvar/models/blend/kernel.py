"""The Gaussian process's kernel, with automatic relevance determination: a scale for each feature.

It is the sum of a Matérn 5/2 kernel and linear kernels on basis functions, categories and TF-IDF.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.utils.arrays import Floats, Ints

# Added to a covariance's diagonal, relative to its largest value.
JITTER = 1e-10
# float32 is used if the noise variance is this many times the covariance's rounding error.
FLOAT32_MARGIN = 100
# The last two positions in `Kernel.log_scales`: the variances of the Matérn kernel and the noise.
MATERN, NOISE = -2, -1


@dataclass(frozen=True, eq=False)
class KernelInputs:
    """The features of some rows, by the term of the kernel that reads them."""

    # For the Matérn kernel.
    coordinates: Floats
    # For the linear kernel: dense columns, and sparse matrices.
    linear_terms: Floats
    sparse_blocks: list[Any]

    def __len__(self) -> int:
        return len(self.coordinates)

    def astype(self, dtype: type[np.floating]) -> KernelInputs:
        sparse_blocks = [block.astype(dtype) for block in self.sparse_blocks]
        return KernelInputs(
            self.coordinates.astype(dtype), self.linear_terms.astype(dtype), sparse_blocks
        )

    def drop_linear_terms(self) -> KernelInputs:
        return replace(self, linear_terms=np.empty((len(self), 0)))

    def __getitem__(self, rows: slice) -> KernelInputs:
        sparse_blocks = [block[rows] for block in self.sparse_blocks]
        return KernelInputs(self.coordinates[rows], self.linear_terms[rows], sparse_blocks)


@dataclass(frozen=True, eq=False)
class Kernel:
    """The groups give each column or sparse block of `KernelInputs` its index in `log_scales`.

    A scale is an inverse length scale for a coordinate, and otherwise a variance.
    """

    coordinate_groups: Ints
    linear_groups: Ints
    sparse_groups: Ints
    log_scales: Floats

    def select_dtype(self, inputs: KernelInputs, noise_ratios: Floats) -> type[np.floating]:
        """Return float32, which is twice as fast, if the noise far exceeds its rounding errors."""
        scales = np.exp(self.log_scales)
        variances = inputs.linear_terms**2 @ scales[self.linear_groups]
        variances += scales[self.sparse_groups].sum()
        # A distance is computed as a difference of squared norms.
        squared_norms = inputs.coordinates**2 @ scales[self.coordinate_groups] ** 2
        variances += scales[MATERN] * (1 + squared_norms)
        rounding_errors = np.finfo(np.float32).eps * math.sqrt(len(inputs)) * variances
        is_safe = np.all(scales[NOISE] * noise_ratios > FLOAT32_MARGIN * rounding_errors)
        return np.float32 if is_safe else np.float64

    def compute_covariance(self, first: KernelInputs, second: KernelInputs) -> Floats:
        """Return the covariance without the noise, with shape (len(first), len(second))."""
        scales = np.exp(self.log_scales).astype(first.coordinates.dtype)
        inverse_lengths = scales[self.coordinate_groups]
        covariance, _ = compute_matern(
            first.coordinates * inverse_lengths, second.coordinates * inverse_lengths
        )
        covariance *= scales[MATERN]
        covariance += (first.linear_terms * scales[self.linear_groups]) @ second.linear_terms.T
        blocks = zip(self.sparse_groups, first.sparse_blocks, second.sparse_blocks, strict=True)
        for group, left, right in blocks:
            covariance += scales[group] * (left @ right.T).toarray()
        return covariance


def compute_matern(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return the kernel, and minus its derivative with respect to half the squared distance.

    With r = √5 x distance, they are (1 + r + r²/3) exp(-r) and 5/3 (1 + r) exp(-r). Both are
    built in place, from r² and from r.
    """
    kernel = first @ (-10 * second.T)
    kernel += 5 * np.vecdot(first, first)[:, None]
    kernel += 5 * np.vecdot(second, second)
    derivative = np.sqrt(np.abs(kernel, out=kernel))
    decay = np.exp(-derivative)
    derivative += 1
    derivative *= decay
    kernel *= decay
    kernel /= 3
    kernel += derivative
    derivative *= 5 / 3
    return kernel, derivative
