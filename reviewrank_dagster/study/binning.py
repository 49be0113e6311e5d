"""Discretizes numeric features, for information gain and naive Bayes."""

import numpy as np

QUANTILES = np.linspace(0.1, 0.9, 9)
# Ten equal-frequency bins, and one for missing values.
BIN_COUNT = len(QUANTILES) + 2


class QuantileBinner:
    def __init__(self, x: np.ndarray) -> None:
        finite_columns = (column[~np.isnan(column)] for column in x.T)
        self._edges = [
            np.quantile(values, QUANTILES, method="lower") if len(values) else values for values in finite_columns
        ]

    def transform(self, x: np.ndarray) -> np.ndarray:
        codes = np.column_stack(
            [np.searchsorted(edges, column) for edges, column in zip(self._edges, x.T, strict=True)]
        )
        return np.where(np.isnan(x), BIN_COUNT - 1, codes)
