"""Window functions over groups in time order. One sort serves them all, where SQL would sort for each frame."""

import numpy as np

# Sums use fixed-point integers, so that a group's sums do not depend on the groups sorted before it.
FIXED_POINT_SCALE = 2.0**24


class RunningWindow:
    """SQL's `partition by group order by time`, for arrays in the input's row order."""

    def __init__(self, groups: np.ndarray, time_order: np.ndarray) -> None:
        row_count = len(groups)
        time_ranks = np.arange(row_count, dtype=np.uint64)
        keys = np.sort(groups[time_order].astype(np.uint64) << 32 | time_ranks)
        self._order = time_order[keys.astype(np.uint32)].astype(np.intp)
        # Indices into the sorted rows: of each input row, and of the first and last row of each sorted row's group.
        self._indices = np.empty(row_count, np.intp)
        self._indices[self._order] = self._range = np.arange(row_count)
        firsts = np.flatnonzero(np.diff((keys >> 32).view(np.int64), prepend=-1))
        sizes = np.diff(firsts, append=row_count)
        self._starts, self._lasts = np.repeat(firsts, sizes), np.repeat(firsts + sizes - 1, sizes)

    def count_preceding(self) -> np.ndarray:
        return (self._range - self._starts).take(self._indices)

    def count_following(self) -> np.ndarray:
        return (self._lasts - self._range).take(self._indices)

    def get_neighbour(self, values: np.ndarray, offset: int) -> np.ndarray:
        """The value `offset` rows later in the group, or earlier if negative. It stops at the group's ends."""
        return values.take(self._order.take((self._range + offset).clip(self._starts, self._lasts))).take(self._indices)

    def compute_mean(self, values: np.ndarray, preceding: int | None = None, following: int = 0) -> np.ndarray:
        """The mean over the row, `preceding` rows (default: all) and `following` rows, ignoring NaN."""
        if np.isnan(values).all():
            return values
        values = values.take(self._order)
        is_known = ~np.isnan(values)
        starts = np.maximum(self._starts, self._range - preceding) if preceding else self._starts
        ends = np.minimum(self._lasts, self._range + following) + 1

        def compute_sums(integers: np.ndarray) -> np.ndarray:
            totals = np.concatenate([[0], np.cumsum(integers)])
            return totals.take(ends) - totals.take(starts)

        sums = compute_sums((np.where(is_known, values, 0) * FIXED_POINT_SCALE).astype(np.int64))
        counts = ends - starts if is_known.all() else compute_sums(is_known)
        return (sums / FIXED_POINT_SCALE / np.where(counts > 0, counts, np.nan)).take(self._indices)

    def compute_mean_and_std(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = self.compute_mean(values)
        return mean, np.sqrt(np.maximum(self.compute_mean(values**2) - mean**2, 0))
