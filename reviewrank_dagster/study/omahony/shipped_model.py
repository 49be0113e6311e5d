"""The product's own model as a ranker for Table 4. It is trained in memory, and never stored or published."""

import numpy as np

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.models.labels import build_training_set, get_targets
from reviewrank_dagster.models.scorer import HeuristicScorer, predict_target
from reviewrank_dagster.models.training import fit_model
from reviewrank_dagster.study.experiments import ExperimentContext


def predict_with_shipped_model(context: ExperimentContext, row_indices: np.ndarray) -> tuple[np.ndarray, bool]:
    """The whole dataset's held-out predictions at `row_indices`, and whether too few votes left only the starter."""
    reader, settings = context.feature_reader, context.settings
    target, dataset = get_targets(reader.statistics)[0], Partition(context.partition.dataset)
    training_set = build_training_set(reader, dataset, settings.max_training_reviews)
    model = fit_model(training_set, [target], settings.trees)
    scorer = model or HeuristicScorer()
    return predict_target(scorer, reader.take(scorer.input_columns, row_indices), target), model is None
