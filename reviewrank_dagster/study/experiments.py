"""The list of experiments, and their inputs. Their code is imported only when one runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from threadpoolctl import threadpool_limits

from reviewrank_dagster.core.database import Connection
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.resource_limits import allow_study_imports
from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.features.reader import FeatureReader
from reviewrank_dagster.study.results import ExperimentResult, InsufficientDataError

# Of every split, sample and learner.
SEED = 0
LEAK_FREE, LITERAL = "leak-free", "literal"
PROTOCOLS = (LEAK_FREE, LITERAL)


@dataclass(frozen=True)
class ExperimentContext:
    feature_reader: FeatureReader
    partition: Partition
    settings: Settings
    db: Connection
    # The output directories of the upstream experiments, by name.
    input_directories: Mapping[str, Path]
    output_directory: Path

    def load_result(self, experiment_name: str) -> ExperimentResult:
        return ExperimentResult.load(self.input_directories[experiment_name])


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    description: str
    # A function from ExperimentContext to ExperimentResult, as module:name within the paper's package.
    function: str
    dependencies: tuple[str, ...] = ()
    setting_names: tuple[str, ...] = ()
    # Whether it is skipped whenever one of `dependencies` is.
    inherits_skip: bool = True

    @property
    def paper(self) -> str:
        return self.name.partition("_")[0]

    def run(self, context: ExperimentContext) -> ExperimentResult:
        for name in self.dependencies if self.inherits_skip else ():
            if reason := context.load_result(name).skipped:
                return ExperimentResult(skipped=reason)
        allow_study_imports()
        function = resolve_name(f"{__package__}.{self.paper}.{self.function}")
        try:
            # Threaded dot products would round differently from machine to machine.
            with threadpool_limits(1, "blas"):
                return function(context)
        except InsufficientDataError as reason:
            return ExperimentResult(skipped=str(reason))


PAPERS = {"omahony": "O'Mahony and Smyth", "ghenai": "Ghenai"}
EXPERIMENTS = (
    Experiment(
        "omahony_dataset",
        "The reviews",
        "Tables 1 and 2 and Figure 2: the raw and balanced data, and votes by star rating.",
        "dataset:build_dataset",
    ),
    Experiment(
        "omahony_classification",
        "Telling helpful from unhelpful",
        "Figure 4: sensitivity, specificity and AUC of each learner on each group of features.",
        "classification:compare_feature_groups",
        dependencies=("omahony_dataset",),
    ),
    Experiment(
        "omahony_information_gain",
        "The most informative features",
        "Table 3: the top nine features by information gain.",
        "explanation:rank_features",
        dependencies=("omahony_dataset",),
    ),
    Experiment(
        "omahony_rules",
        "The learned rules",
        "The rules that RIPPER learns from all features.",
        "explanation:learn_rules",
        dependencies=("omahony_dataset",),
    ),
    Experiment(
        "omahony_recommendation",
        "Recommending a review",
        "Table 4: the top favourable and critical review by the shipped model, the learners and simple sorts.",
        "recommendation:evaluate_recommendations",
        dependencies=("omahony_dataset",),
        setting_names=("leave_one_item_out", "trees", "max_training_reviews"),
    ),
    Experiment(
        "ghenai_dataset",
        "The labels",
        "Table 1 and Figure 2: reviews by label, and the top categories.",
        "dataset:build_dataset",
        setting_names=("study_min_votes",),
    ),
    Experiment(
        "ghenai_selection",
        "Selecting features",
        "Tables 2 and 3: the top nine by information gain, recursive SVM elimination and backward elimination.",
        "ranking:rank_features",
        dependencies=("ghenai_dataset",),
    ),
    Experiment(
        "ghenai_cross_validation",
        "Accuracy by number of features",
        "Figures 3 and 4, and the random forest's size, by 10-fold cross-validation.",
        "validation:cross_validate",
        dependencies=("ghenai_dataset", "ghenai_selection"),
    ),
    Experiment(
        "ghenai_classification",
        "Testing and recommending",
        "Tables 4 and 5: all features against the best subset, confusion matrices, and recommending by confidence.",
        "classification:evaluate_holdout",
        dependencies=("ghenai_dataset", "ghenai_selection", "ghenai_cross_validation"),
    ),
    Experiment(
        "ghenai_rare_classes",
        "Helping the rare classes",
        "An open question: undersampling, oversampling and class weights.",
        "rare_classes:compare_rebalancing",
        dependencies=("ghenai_dataset", "ghenai_cross_validation"),
    ),
    Experiment(
        "ghenai_ngrams",
        "N-grams against engineered features",
        "An open question: whether the words themselves tell more than the engineered features.",
        "ngrams:compare_ngrams",
        dependencies=("ghenai_dataset",),
        inherits_skip=False,
    ),
)
