"""The peer: what a user would write instead. One model, no evaluation, and nothing stored but the picks."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from types import ModuleType

import textstat_rs

SCORES = ("flesch_reading_ease", "flesch_kincaid_grade", "gunning_fog", "smog_index", "automated_readability_index")
COUNTS = ("lexicon_count", "sentence_count", "polysyllabcount")


def measure(text: str, library: ModuleType = textstat_rs, names: tuple[str, ...] = SCORES + COUNTS) -> list[float]:
    return [getattr(library, name)(text) for name in names]


def pick(source: str, target: str) -> None:
    import lightgbm
    import pandas as pd

    table = pd.read_json(source, lines=True, engine="pyarrow")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        features = pd.DataFrame(pool.map(measure, table.text, chunksize=2000), columns=[*SCORES, *COUNTS])
    features["stars"] = table.stars
    for owner in ("item_id", "user_id"):
        ratings = table.stars.groupby(table[owner])
        features[f"{owner}_reviews"], features[f"{owner}_stars"] = ratings.transform("size"), ratings.transform("mean")
    judged = table.total_votes.fillna(table.helpful_votes) >= 5
    outcome = table.helpful_votes / table.total_votes.fillna(1)
    model = lightgbm.train({"verbose": -1}, lightgbm.Dataset(features[judged], outcome[judged].astype(float)), 250)
    best = pd.Series(model.predict(features)).groupby([table.item_id, table.stars >= 4]).idxmax()
    table.loc[best, ["item_id", "review_id"]].to_parquet(target)


if __name__ == "__main__":
    pick(*sys.argv[1:])
