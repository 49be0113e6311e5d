"""The array kernels agree with NumPy."""

import numpy as np
import pytest

from reviewrank_dagster.core.array_kernels import BLOCK_SIZE, find_nonzero, gather


@pytest.mark.parametrize("size", [0, 1, 9, BLOCK_SIZE, 2 * BLOCK_SIZE + 3])
@pytest.mark.parametrize("density", [0, 0.2, 1])
def test_find_nonzero_equals_flatnonzero(size, density):
    mask = np.random.default_rng(0).random(size) < density
    np.testing.assert_array_equal(find_nonzero(mask), np.flatnonzero(mask), strict=True)


@pytest.mark.parametrize("size", [0, 1000])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_gather_equals_take(size, dtype):
    values, indices = np.arange(200, 0, -1, dtype=dtype), np.random.default_rng(0).integers(200, size=size, dtype="u4")
    np.testing.assert_array_equal(gather(values, indices), values.take(indices), strict=True)
