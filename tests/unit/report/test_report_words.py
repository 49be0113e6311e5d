import numpy as np
import polars as pl

from reviewrank_dagster.report.rewarded_words import find_rewarded_words


def test_only_words_with_an_effect_of_their_own_are_listed():
    rng, count = np.random.default_rng(0), 3000
    has_word = {word: rng.random(count) < 0.1 for word in ("rosacea", "gifted", "neutral")}
    item_ids, is_five_stars = rng.integers(0, 40, count), rng.random(count) < 0.1
    # These two words go with a higher label only through the stars and through the item.
    has_word |= {"perfect": is_five_stars, "brandname": item_ids == 0}
    effects = {"rosacea": 0.1, "gifted": -0.1, "perfect": 0.3, "brandname": 0.3}
    reviews = pl.DataFrame(
        {
            "review_id": range(count),
            "item_id": item_ids,
            "stars": np.where(is_five_stars, 5, 3),
            "word_count": 20,
            "label": rng.normal(0.5, 0.1, count) + sum(effect * has_word[word] for word, effect in effects.items()),
            "text": [" ".join(word.title() for word in has_word if has_word[word][index]) for index in range(count)],
        }
    )
    assert find_rewarded_words(reviews.drop("text"), reviews) == (["rosacea"], ["gifted"])
    assert find_rewarded_words(reviews.drop("text").with_columns(label=0.5), reviews) == ([], [])
