"""Operations on consecutive segments of an array. Segment `i` is `values[offsets[i]:offsets[i + 1]]`."""

import numpy as np


def sum_segments(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Returns each segment's sum, or 0 if it is empty. The last offset is `len(values)`."""
    is_filled = offsets[:-1] < offsets[1:]
    sums = np.zeros(len(is_filled), np.float32)
    sums[is_filled] = np.add.reduceat(values.astype(np.float32, copy=False), offsets[:-1][is_filled])
    return sums


def expand_offsets(offsets: np.ndarray) -> np.ndarray:
    """Returns the segment index of each element."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def _concatenate_ranges(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.append(0, np.cumsum(sizes))
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1]), offsets


def gather_segments(values: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the given segments of `values`, concatenated, and their offsets in the result."""
    indices, offsets = _concatenate_ranges(starts, sizes)
    return values.take(indices), offsets


def find_equal_indices(sorted_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Returns the ascending indices of the elements of `sorted_keys` that are among `keys`."""
    # np.unique hashes, which takes over ten times as long as this sort for a million distinct keys.
    keys = np.sort(keys)
    keys = np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))
    starts, ends = (np.searchsorted(sorted_keys, keys, side) for side in ("left", "right"))
    return _concatenate_ranges(starts, ends - starts)[0]


def find_segment_maxima(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Returns the index of the first maximum of each segment. No segment is empty."""
    maxima = np.repeat(np.maximum.reduceat(values, starts), np.diff(starts, append=len(values)))
    indices = np.flatnonzero(values == maxima)
    return indices[np.searchsorted(indices, starts)]


def sum_ranges(indices: np.ndarray, values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns the sum over each range of a sparse array, which has `values` at the ascending `indices`."""
    totals = np.append(0, np.cumsum(values))
    return totals[np.searchsorted(indices, ends)] - totals[np.searchsorted(indices, starts)]
