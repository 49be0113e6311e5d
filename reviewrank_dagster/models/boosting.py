"""The only module that calls LightGBM."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from reviewrank_dagster.errors import ReviewrankError

OPENMP_HINT = (
    "LightGBM needs the OpenMP library, which is missing. Install it with `apt-get install libgomp1` (Debian, "
    "Ubuntu), `dnf install libgomp` (Fedora) or `brew install libomp` (macOS)."
)
FIXED_PARAMETERS = {"seed": 0, "deterministic": True, "force_col_wise": True, "verbose": -1, "num_threads": 1}
END_MARKER = "end of trees\n"


@cache
def import_lightgbm() -> ModuleType:
    try:
        import lightgbm
    except OSError as error:
        raise ReviewrankError(f"{OPENMP_HINT} ({str(error).splitlines()[0]})") from error
    return lightgbm


@dataclass(frozen=True)
class Phase:
    tree_count: int
    # Maps the training rows' margins to the loss's gradients and hessians.
    compute_gradients: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    # LightGBM's parameters that change with this phase.
    parameters: dict[str, Any]


class Booster:
    """A trained booster, kept as LightGBM's text.

    Each call uses one thread, and callers run several concurrently. OpenMP's threads spin while they wait, which is
    fifty times slower on a busy machine.
    """

    def __init__(self, text: str) -> None:
        # Prediction does not need what follows the trees.
        self.text = text[: text.index(END_MARKER)] + END_MARKER

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        tree_count: int,
        parameters: dict[str, Any],
        weights: np.ndarray | None = None,
    ) -> Booster:
        """With one of LightGBM's own objectives."""
        lightgbm = import_lightgbm()
        return cls(
            lightgbm.train(
                parameters | FIXED_PARAMETERS, lightgbm.Dataset(x, y, weight=weights), tree_count
            ).model_to_string()
        )

    @classmethod
    def fit_phases(
        cls,
        x: np.ndarray,
        phases: Sequence[Phase],
        parameters: dict[str, Any],
        categorical: list[int],
        intercept: float = 0,
    ) -> Booster:
        """Each phase continues from the trees of those before it. `intercept` is added to the result's margins."""
        lightgbm, parameters = import_lightgbm(), parameters | FIXED_PARAMETERS | {"objective": "none"}
        dataset = lightgbm.Dataset(x, np.zeros(len(x)), params=parameters, categorical_feature=categorical).construct()
        if any(map(dataset.feature_num_bin, range(x.shape[1]))):
            booster = lightgbm.Booster(parameters, dataset)
            for phase in phases:
                booster.reset_parameter(phase.parameters)
                for _ in range(phase.tree_count):
                    booster.update(fobj=lambda margins, _, phase=phase: phase.compute_gradients(margins))
        else:
            # A custom objective fails if no feature can be split. This gives one leaf of zero instead.
            booster = lightgbm.train(parameters | {"objective": "l2"}, dataset, 1)
        for leaf in range(booster.dump_model(num_iteration=1)["tree_info"][0]["num_leaves"]):
            booster.set_leaf_output(0, leaf, booster.get_leaf_output(0, leaf) + intercept)
        return cls(booster.model_to_string())

    @classmethod
    def read(cls, path: Path) -> Booster:
        """Raises ValueError for a truncated file, on which LightGBM would abort the process."""
        text = path.read_text(encoding="utf-8")
        header = text.partition("Tree=0\n")[0]
        sizes = re.search(r"^tree_sizes=([\d ]+)$", header, re.MULTILINE)
        if not (sizes and text.endswith(END_MARKER)) or len(text) != (
            len(header) + sum(map(int, sizes[1].split())) + len(END_MARKER)
        ):
            raise ValueError("the length of the file does not match tree_sizes")
        return cls(text)

    @cached_property
    def _booster(self) -> Any:
        return import_lightgbm().Booster(model_str=self.text)

    def predict_margins(self, x: np.ndarray) -> np.ndarray:
        return self._booster.predict(x, num_threads=1, raw_score=True)

    def get_gains(self) -> np.ndarray:
        return self._booster.feature_importance("gain")
