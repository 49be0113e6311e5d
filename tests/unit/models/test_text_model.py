"""The linear models of the text."""

import random

import numpy as np
import polars as pl

from reviewrank_dagster.features.text import measure_texts
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.models.text_model import compute_text_scores, fit_term_weights


def build_rows(texts, stars):
    return measure_texts(pl.Series(texts)).with_columns(stars=pl.Series(stars, dtype=pl.Float32))


def test_the_sentiment_score_follows_the_text_and_the_term_score_follows_the_votes():
    generator = random.Random(0)
    words = [(generator.choice(["lovely", "awful"]), generator.choice(["detail", "vague"])) for _ in range(400)]
    rows = build_rows([" ".join(pair) for pair in words], [5 if tone == "lovely" else 1 for tone, _ in words])
    rows = rows.with_columns(
        item_id=pl.lit("a"),
        date=None,
        tiebreak=pl.int_range(pl.len()),
        helpful_votes=pl.Series([9 if content == "detail" else 1 for _, content in words]),
        total_votes=10,
    )
    weights = fit_term_weights(rows, Target("helpful", "share"))
    new_rows = build_rows(["lovely vague", "awful detail", "lovely vague"], [5, 5, 1])
    sentiments, term_scores = compute_text_scores("term_score", new_rows, weights).T
    assert sentiments[0] > sentiments[1] + 3
    assert term_scores[1] > term_scores[0] + 0.3
    np.testing.assert_allclose(sentiments[2], sentiments[0], rtol=1e-5)
