"""The text model's solver."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from reviewrank_dagster.models.ridge import fit_ridge


def generate_problem():
    random = np.random.default_rng(0)
    return sparse.random_array((3000, 2000), density=0.02, format="csr", rng=random) / 4, random.normal(size=3000)


def test_the_weights_are_those_of_an_exact_ridge_regression():
    x, y = generate_problem()
    exact = Ridge(alpha=3, fit_intercept=False, solver="cholesky").fit(x, y).coef_
    np.testing.assert_allclose(fit_ridge(x, y, 3), exact, atol=1e-6)


def test_labels_of_zero_give_zero_weights():
    x, y = generate_problem()
    assert not fit_ridge(x, np.zeros_like(y), 3).any()


def test_another_processors_blas_kernels_give_the_same_bits(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    script = "from test_ridge import *; sys.stdout.buffer.write(fit_ridge(*generate_problem(), 3).tobytes())"
    other_weights = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent)
    assert other_weights == fit_ridge(*generate_problem(), 3).tobytes()
