"""A ridge regression that gives the same weights on any x86 processor.

SciPy's and scikit-learn's solvers sum through BLAS, which rounds differently by processor and thread count. The trees
that are trained on the result amplify that into different predictions.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse


def solve_ridge(
    multiply_gram: Callable[[np.ndarray], np.ndarray], moments: np.ndarray, penalty: float, iteration_count: int
) -> np.ndarray:
    """Solves (X'X + penalty I) w = X'y by conjugate gradients. `multiply_gram(w)` is X'Xw, and `moments` is X'y."""
    weights = np.zeros_like(moments)
    residual = direction = moments
    squared_norm = np.square(residual).sum()
    for _ in range(iteration_count):
        if squared_norm < 1e-20:
            break
        product = multiply_gram(direction) + penalty * direction
        step = squared_norm / (direction * product).sum()
        weights, residual = weights + step * direction, residual - step * product
        squared_norm, previous_norm = np.square(residual).sum(), squared_norm
        direction = residual + squared_norm / previous_norm * direction
    return weights


def fit_ridge(x: sparse.csr_array, y: np.ndarray, penalty: float, iteration_count: int = 20) -> np.ndarray:
    """The weights of `y` on the columns of `x`, without an intercept."""
    return solve_ridge(lambda weights: x.T @ (x @ weights), x.T @ y, penalty, iteration_count)
