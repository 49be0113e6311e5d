import re

import numpy as np
import polars as pl
import pytest
from ranking_support import build_release, make_review, make_reviews

from reviewrank_dagster.ranking.disclosure import detect_disclosures
from reviewrank_dagster.ranking.state import build_topic_filter
from reviewrank_dagster.ranking.topics import annotation, build
from reviewrank_dagster.ranking.topics.tokenizer import tokenize_texts

ITEM = {"item_name": "Aurora Lotion", "stars": 1}
REVIEWS = [
    *make_reviews("noise", 12, "Really a terrible product. We heard the street noise all night.", **ITEM),
    *make_reviews("pump", 8, "I bought the aurora. Sadly the PUMPS were stuck, said Dr. Lee!", **ITEM),
    *make_reviews("both", 4, "I hate the pump and the street-noise.", **ITEM, predicted=0.9),
    *make_reviews("pumpkin", 2, "It has a pumpkin on it. The street. Noise.", **ITEM),
    *make_reviews("other", 60, "I like the zipper.", item_id="b", stars=1),
]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return build_release(tmp_path_factory.mktemp("published"), REVIEWS)


def test_topics_are_specific_terms_with_exact_counts_and_a_sentence_as_written(published):
    topics = published.read_table("topics").filter(item_id="a").join(published.read_table("reviews"), on="review_id")
    counts = {re.sub("-", " ", topic).removesuffix("s"): count for topic, count in published.count_topics().items()}
    assert list(counts.items())[:2] == [("street noise", 16), ("pump", 12)]
    assert not {"aurora", "product", "terrible", "noise", "street", "night"} & set(counts)
    for topic, quote, text in topics.select("topic", "quote", "text").rows():
        assert topic in quote.lower() and quote in re.split(r"(?<=[.!])(?<!Dr\.) ", text)


def test_a_word_that_few_reviews_mention_is_a_topic_only_if_they_judge_it(tmp_path):
    reviews = [
        *make_reviews("neutral", 5, "I walked to the lobby.", stars=1),
        *make_reviews("judged", 4, "The towel was not nice.", stars=1),
        *make_reviews("contrary", 4, "The garden was lovely.", stars=1),
        *make_reviews("filler", 30, stars=1),
    ]
    assert build_release(tmp_path, reviews).count_topics() == {"towel": 4}


def test_a_part_of_a_compound_or_of_a_phrasal_verb_is_no_topic(tmp_path):
    reviews = [
        *(make_review(f"compound {ending}", f"I hate the rogue-{ending}.", stars=1) for ending in ("ish", "lite", "y")),
        *make_reviews("verb", 8, "Sadly it stressed me out.", stars=1),
        *make_reviews("plain", 4, "I hate the towel. Stay out.", stars=1),
        *make_reviews("filler", 30, stars=1),
    ]
    assert build_release(tmp_path, reviews).count_topics() == {"towel": 4}


def test_a_quote_does_not_negate_what_most_reviews_state(tmp_path):
    reviews = [
        *make_reviews("stated", 8, "I got a rash.", stars=1, age_days=100),
        make_review("negated", "Awful and useless, although it never gave me a rash.", stars=1),
        *make_reviews("filler", 30, stars=1),
    ]
    assert build_release(tmp_path, reviews).read_table("topics").filter(topic="rash")["quote"].item() == "I got a rash."


def test_the_topic_filter_matches_the_counted_reviews(published):
    topics, state = published.read_table("topics").filter(item_id="b"), published.read_table("ranking_state")
    assert len(state.filter(build_topic_filter(topics, "Zipper"), item_id="b")) == 60
    assert state.filter(build_topic_filter(topics, "pump")).is_empty()


def test_reasons_count_the_other_reviews_that_mention_the_same_topics(published):
    first, second = list(published.count_topics())[:2]
    assert published.get_reasons(published.list_picks("critical")[0])[0] == (
        f"covers “{first}” and “{second}”, like 3 other critical reviews"
    )
    assert published.get_reasons(published.list_picks("critical", "b")[0]) == [
        "covers “zipper”, like 59 other critical reviews"
    ]


def test_review_count_includes_reviews_beyond_the_discovery_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(annotation, "MAX_DISCOVERY_REVIEWS", 10)
    assert build_release(tmp_path, REVIEWS).count_topics(item_id="b") == {"zipper": 60}


def test_a_list_larger_than_a_shard_is_split_and_gets_the_same_topics(tmp_path, monkeypatch):
    for module in (annotation, build):
        monkeypatch.setattr(module, "MAX_DISCOVERY_REVIEWS", 10)
    expected, shard_sizes = build_release(tmp_path, REVIEWS).read_table("topics"), []

    def record_shard(rows, *arguments):
        shard_sizes.append(len(rows))
        return annotation.annotate_shard(rows, *arguments)

    monkeypatch.setattr(build, "SHARD_ROWS", 20)
    monkeypatch.setattr(build, "annotate_shard", record_shard)
    assert build_release(tmp_path, REVIEWS).read_table("topics").equals(expected)
    assert max(shard_sizes) <= 20


def test_a_small_delta_annotates_only_the_new_reviews_and_updates_the_counts(tmp_path, published):
    release = build_release(tmp_path, [make_review("new", "The zippers!", item_id="b", stars=1), *REVIEWS], published)
    assert (release.metadata["reviews_annotated"], release.metadata["items_ranked"]) == (1, 1)
    assert release.count_topics(item_id="b") == {"zipper": 61}
    assert release.count_topics() == published.count_topics()


def test_a_new_complaint_becomes_a_topic_even_if_it_arrives_in_small_deltas(tmp_path, published):
    release, complaints = published, make_reviews("new", 4, "I hate the buckle.", item_id="b", stars=1)
    for count in (2, 4):
        release = build_release(tmp_path, [*REVIEWS, *complaints[:count]], release)
    assert release.count_topics(item_id="b") == {"zipper": 60, "buckle": 4}


@pytest.mark.parametrize("action", ["remove", "edit", "hide"])
def test_a_takedown_leaves_no_quote_of_the_review(tmp_path, published, action):
    quoted_id = published.read_table("topics").filter(item_id="b")["review_id"].item()
    reviews = [review for review in REVIEWS if review["review_id"] != quoted_id or action == "hide"]
    if action == "edit":
        reviews.append(make_review(quoted_id, "Retracted.", item_id="b", stars=1))
    release = build_release(tmp_path, reviews, published, hide=[quoted_id] * (action == "hide"))
    assert all(quoted_id not in release.read_table(name)["review_id"] for name in ("topics", "terms"))
    assert release.count_topics(item_id="b") == {"zipper": 60 if action == "hide" else 59}


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            [
                "Leider ist der Reißverschluss kaputt, aber das war zu erwarten.",
                "Und der REIßVERSCHLUSS ist auch nicht gut.",
            ],
            {"reißverschluss"},
        ),
        (["La cremallera no es buena, pero es lo que hay.", "Porque la cremallera es muy mala."], {"cremallera"}),
        (["拉链第一天就坏了。", "ジッパーがすぐに壊れました。", "ซิปพังตั้งแต่วันแรก"], set()),
        (["👍👍👍", "1234 !!!", "a" * 60_000], set()),
    ],
)
def test_other_languages_get_content_words_and_unspaced_scripts_get_no_topics(tmp_path, texts, expected):
    reviews = [make_review(str(index), exact_text=text, stars=1) for index, text in enumerate(texts * 3)]
    assert set(build_release(tmp_path, reviews).count_topics()) == expected


def test_the_tokenizer_folds_case_and_plurals_in_any_spaced_script():
    groups = [
        "room Rooms ROOM",
        "glass GLASS",
        "gas",
        "ga",
        "ÉTÉ été",
        "Игра игра",
        "moisturizer moisturizers",
        "moisturizing",
    ]
    tokens = tokenize_texts(pl.Series([f"“{group}”…😀" for group in groups]))
    assert np.diff(tokens.text_offsets).tolist() == [len(group.split()) for group in groups]
    hashes = [set(words.tolist()) for words in np.split(tokens.words, tokens.text_offsets[1:-1])]
    assert all(len(group) == 1 for group in hashes) and len(set.union(*hashes)) == len(groups)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I received this lamp for free to try out.", True),
        ("Sent to me in exchange for an honest review.", True),
        ("Complimentary from Acme. Works well.", True),
        ("[This review was collected as part of a promotion.]", True),
        ("I got the soap as part of a free sample program.", True),
        ("I was sent a bottle of the serum to try over a week ago.", True),
        ("I received the Acme serum and pads #complimentary and I am obsessed!", True),
        ("I received the Acme Intensive Eye Concentrate to test on my face.", True),
        ("I was chosen to test this blender.", True),
        ("I received this serum as a gift from Acme.", True),
        ("I was sent this by Acme, but all opinions are my own.", True),
        ("I got to try this cream for free.", True),
        ("It was a gift from my sister.", False),
        ("This serum was gifted by Acme for my review.", True),
        ("I was gifted this for my birthday.", False),
        ("I was gifted this for our 10th anniversary.", False),
        ("I was gifted this for Mother's Day.", False),
        ("This review is not incentivized.", False),
        ("All the reviews here are incentivized.", False),
        ("Kindly gifted by Acme", True),
        ("I was not given this for free.", False),
        ("Most reviewers received this for free, and it shows.", False),
        ("It was gifted to me by my sister.", False),
        ("We received a complimentary breakfast and free parking.", False),
        ("A fragrance free product that I asked to exchange.", False),
    ],
)
def test_disclosures_are_told_from_denials_and_amenities(text, expected):
    assert detect_disclosures(pl.Series([text, None])).to_list() == [expected, False]
