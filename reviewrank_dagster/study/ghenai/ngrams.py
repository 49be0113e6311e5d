"""The paper's open question: whether n-grams predict the label better than its engineered features."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression

from reviewrank_dagster.evaluation.metrics import HELPFUL_SHARE, MIN_VOTES
from reviewrank_dagster.models.labels import OUTCOMES, get_targets
from reviewrank_dagster.study.experiments import LEAK_FREE, PROTOCOLS, ExperimentContext
from reviewrank_dagster.study.ghenai.dataset import FEATURE_TITLES, Task, sample_labelled_reviews
from reviewrank_dagster.study.ghenai.scoring import MAJORITY, Score, ScoreTable, add_comparison
from reviewrank_dagster.study.instances import Fold, Instances, deduplicate_texts, write_instances
from reviewrank_dagster.study.learners import Predictor, predict_probabilities
from reviewrank_dagster.study.results import ExperimentResult, InsufficientDataError
from reviewrank_dagster.study.selection import build_scaler

LOGISTIC_REGRESSION = "Logistic regression"
MAX_CHARACTERS = 2000
NGRAM_BUCKETS = 2**18
HELPFULNESS_CLASSES = ["unhelpful", "helpful"]


def _build_helpfulness_task(context: ExperimentContext, result: ExperimentResult) -> Task:
    """Labels reviews as helpful or not, for data that cannot support the paper's useful, funny and cool."""
    target = get_targets(context.feature_reader.statistics)[0]
    reviews = context.feature_reader.read_partition(context.partition, ["position", "text_key", "tiebreak", *OUTCOMES])
    if target.kind == "share":
        label = pl.when(pl.col("total_votes") >= MIN_VOTES).then(target.label >= HELPFUL_SHARE)
        definition = f"at least {HELPFUL_SHARE:.0%} of at least {MIN_VOTES} votes say so"
    else:
        # The margin keeps rounding from labelling a typical count as above typical.
        label = pl.when(target.label.is_not_null()).then((target.label > 1e-6) & (target.votes > 0))
        definition = "it has more helpful votes than is typical of reviews that were seen as much"
    labelled = deduplicate_texts(reviews.with_columns(label=label.cast(pl.Int32)).drop_nulls("label"))
    if labelled.is_empty():
        raise InsufficientDataError("This experiment needs helpful votes, and these reviews have none or too few.")
    sampled = sample_labelled_reviews(labelled, HELPFULNESS_CLASSES, "enough votes for a label")
    write_instances(context.db, context.feature_reader, sampled, context.output_directory)
    result.add_text(
        f"Without enough funny or cool votes, the classes here are helpful and unhelpful. A review is helpful when "
        f"{definition}: {int(sampled['label'].sum()):,} of {len(sampled):,} reviews."
    )
    if len(sampled) < len(labelled):
        result.add_caveat(f"The n-gram experiment uses a random sample of {len(sampled):,} reviews.")
    instances = Instances(context.output_directory, FEATURE_TITLES)
    instances.add_limitations(result)
    return Task(instances, HELPFULNESS_CLASSES)


def _fit_logistic_regression(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Predictor:
    return LogisticRegression(class_weight="balanced", max_iter=1000).fit(x, y, weights).predict_proba


def _generate_representations(holdout: Fold, counts: sparse.csr_matrix) -> Iterator[tuple[str, Fold]]:
    scaler = build_scaler().fit(holdout.x)
    engineered = scaler.transform(holdout.x), scaler.transform(holdout.test_x)
    yield "engineered", replace(holdout, x=engineered[0], test_x=engineered[1])
    repeated_counts = counts[:, counts[holdout.train].getnnz(axis=0) > 1]
    if repeated_counts.shape[1]:
        tfidf = TfidfTransformer(sublinear_tf=True).fit(repeated_counts[holdout.train])
        ngrams = tfidf.transform(repeated_counts[holdout.train]), tfidf.transform(repeated_counts[holdout.test])
        yield "n-grams", replace(holdout, x=ngrams[0], test_x=ngrams[1])
        combined = [sparse.hstack(parts, "csr") for parts in zip(ngrams, engineered, strict=True)]
        yield "both", replace(holdout, x=combined[0], test_x=combined[1])


def compare_ngrams(context: ExperimentContext) -> ExperimentResult:
    result = ExperimentResult()
    is_unlabelled = context.load_result("ghenai_dataset").skipped
    task = _build_helpfulness_task(context, result) if is_unlabelled else Task.load(context)
    texts = context.feature_reader.take_texts(task.instances.rows["position"])
    vectorizer = HashingVectorizer(ngram_range=(1, 2), n_features=NGRAM_BUCKETS, alternate_sign=False, norm=None)
    counts = vectorizer.transform(texts.str.head(MAX_CHARACTERS))
    scores: ScoreTable = {}
    for protocol in PROTOCOLS:
        holdout = task.build_holdout(protocol)
        majority = Score.evaluate_majority_class(task, [holdout])
        scores.setdefault((MAJORITY, "no text or features"), {})[protocol] = majority
        for name, fold in _generate_representations(holdout, counts):
            predicted = predict_probabilities(_fit_logistic_regression, fold, len(task.classes)).argmax(axis=1)
            scores.setdefault((LOGISTIC_REGRESSION, name), {})[protocol] = Score.evaluate(task, fold.test, predicted)
    result.add_text(
        "One learner, with classes weighted equally, gets the engineered features, the TF-IDF of words and word pairs "
        f"in each text's first {MAX_CHARACTERS:,} characters, or both. N-grams hold no votes, so their two protocols "
        "differ only in the split."
    )
    add_comparison(result, "N-grams against engineered features", "Features", scores, task.classes)
    phrases = {
        "no text or features": "for the largest class",
        "engineered": "on engineered features",
        "n-grams": "on n-grams",
        "both": "on both",
    }
    macro_f1s = [f"{score[LEAK_FREE].macro_f1:.2f} {phrases[variant]}" for (_, variant), score in scores.items()]
    result.headline = f"Leak-free macro F1 ({', '.join(task.classes)}): {', '.join(macro_f1s)}."
    return result
