"""Finds each list's key terms, and among them its topics. A list is the reviews of one item and side."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from reviewrank_dagster.core.array_segments import (
    expand_offsets,
    find_segment_maxima,
    gather_segments,
    sum_ranges,
    sum_segments,
)
from reviewrank_dagster.ranking.sides import get_side_sign
from reviewrank_dagster.ranking.topics.background import Background
from reviewrank_dagster.ranking.topics.lexicon import WordClass, compute_stems, has_class
from reviewrank_dagster.ranking.topics.mentions import Mentions, score_opinion_words
from reviewrank_dagster.ranking.topics.tokenizer import tokenize_texts

# A review's `topic_mask` has one bit per term of its list. Topic `rank` has bit `rank - 1`; key terms have the rest.
TOPIC_COUNT = 5
MASK_BITS = 32
MIN_REVIEW_COUNT = 3
MIN_REVIEW_SHARE = 0.03
# A sort key packs the list index, the term and the mention index into 64 bits, which bounds a batch.
LIST_BITS, MENTION_BITS = 10, 22
MAX_QUOTE_BYTES = 400
TOPIC_SHORTLIST_SIZE = 30
# With it, a term that is as common in the list as in the dataset still scores by its count, as with a single item.
KEYNESS_SMOOTHING = 0.5
PHRASE_FACTOR = 1.6
CHANCE_REVIEW_COUNT = 2
MAX_AGREEMENT = 0.6
AGREEMENT_SMOOTHING = 0.01
# An English topic's sentences take their side's view: on average, and in the sum of those that do.
MIN_OPINION, MIN_OPINION_SUM = 0.15, 2.0
OPINION_WEIGHT = 0.3
# An opinion word is taken to be about a term up to this many words from it.
OPINION_SCOPE = 4
MIN_PROMINENT_COUNT, MIN_PROMINENT_SHARE = 6, 0.25
MAX_PHRASE_SHARE = 0.55
# Shares of a term's mentions. A topic word follows a determiner or predicate marker. A word that often follows "this"
# names the item's kind, and one that is often capitalized within a sentence is a proper name.
MIN_MARKED_SHARE = 0.2
MAX_DEMONSTRATIVE_SHARE = 0.12
MAX_CAPITALIZED_SHARE = 0.3
# A term that nearly always has the same neighbour is a fragment, as "prone skin" is of "acne prone skin".
MAX_EXTENSION_SHARE = 0.6
# So is one that is often part of a compound or a separated phrasal verb, as in "rogue-like" and "broke me out".
MAX_COMPOUND_SHARE = 0.3
TERM_SCHEMA = {
    "list_index": pl.UInt32(),
    "bit": pl.UInt8(),
    "term": pl.UInt32(),
    "topic": pl.String(),
    "review_id": pl.String(),
    "quote": pl.String(),
}


@dataclass(frozen=True)
class Sentences:
    byte_offsets: np.ndarray
    token_offsets: np.ndarray
    # Per sentence: its sentiment, signed so that positive agrees with the review's side, and its merit as a quote.
    agreement: np.ndarray
    # Likewise by its opinion words, from -1 to 1.
    opinions: np.ndarray
    quote_scores: np.ndarray
    # Per opinion word: its token index, and its value, signed likewise.
    opinion_words: tuple[np.ndarray, np.ndarray]

    def measure_opinions(
        self, sentence_indices: np.ndarray, first_tokens: np.ndarray, last_tokens: np.ndarray
    ) -> np.ndarray:
        """From -1 to 1 per mention: the mean of its sentence's opinion, and that within `OPINION_SCOPE` words."""
        starts = np.maximum(first_tokens - OPINION_SCOPE, self.token_offsets.take(sentence_indices))
        ends = np.minimum(last_tokens + OPINION_SCOPE + 1, self.token_offsets.take(sentence_indices + 1))
        return (self.opinions.take(sentence_indices) + sum_ranges(*self.opinion_words, starts, ends).clip(-1, 1)) / 2


def _describe_sentences(rows: pl.DataFrame, mentions: Mentions, token_sentiments: np.ndarray) -> Sentences:
    tokens = mentions.tokens
    byte_offsets = tokens.find_sentence_byte_offsets()
    token_offsets = np.searchsorted(tokens.starts, byte_offsets)
    word_counts = np.diff(token_offsets)
    text_indices = expand_offsets(np.searchsorted(byte_offsets, tokens.text_byte_offsets))
    signs = rows.select(get_side_sign()).to_series().to_numpy()
    sentiments = sum_segments(token_sentiments, token_offsets) / np.sqrt(np.maximum(word_counts, 1))
    agreement = (sentiments * signs[text_indices]).clip(-MAX_AGREEMENT, MAX_AGREEMENT)
    indices, values = score_opinion_words(mentions.classes, token_offsets)
    opinion_words = indices, values * np.repeat(signs, np.diff(np.searchsorted(indices, tokens.text_offsets)))
    opinions = sum_ranges(*opinion_words, token_offsets[:-1], token_offsets[1:]).clip(-1, 1)
    quote_scores = (
        1.5 * agreement
        - 0.25 * np.maximum(7 - word_counts, 0)
        - 0.04 * np.maximum(word_counts - 18, 0)
        + 0.3 * tokens.are_capitalized(token_offsets[:-1].clip(max=len(tokens.starts) - 1))
        # Headlines and lists of names make poor quotes.
        - 0.1 * np.maximum(tokens.count_capitals(byte_offsets) - 2, 0)
        - rows["quote_penalty"].to_numpy()[text_indices]
    )
    is_quotable = rows["is_quotable"].to_numpy()[text_indices] & (np.diff(byte_offsets) <= MAX_QUOTE_BYTES)
    return Sentences(
        byte_offsets, token_offsets, agreement, opinions, np.where(is_quotable, quote_scores, -np.inf), opinion_words
    )


def _count_terms(
    mentions: Mentions, text_lists: np.ndarray, is_english: np.ndarray, background: Background
) -> tuple[pl.DataFrame, np.ndarray]:
    """Returns a row per list and term that `MIN_REVIEW_COUNT` reviews mention, and the mention indices by row.

    A row's mentions are the `mention_count` elements of that array from its `first_mention` on.
    """
    keys = (text_lists.astype(np.uint64) << np.uint64(32)).take(mentions.text_indices) | mentions.terms
    keys <<= np.uint64(MENTION_BITS)
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    groups = keys >> np.uint64(MENTION_BITS)
    starts = np.append(0, np.flatnonzero(groups[1:] != groups[:-1]) + 1)
    sizes = np.diff(starts, append=len(keys))
    frequent = np.flatnonzero(sizes >= MIN_REVIEW_COUNT)
    frequent_keys, offsets = gather_segments(keys, starts[frequent], sizes[frequent])
    order = (frequent_keys & np.uint64(2**MENTION_BITS - 1)).view(np.int64)
    text_indices = mentions.text_indices.take(order)
    is_new_review = np.diff(text_indices, prepend=-1) != 0
    is_new_review[offsets[:-1]] = True
    examples = order[offsets[:-1]]
    terms, lists = mentions.terms[examples], text_lists[mentions.text_indices[examples]]
    is_phrase, first_tokens = examples >= mentions.word_mention_count, mentions.token_indices[examples]
    first_classes, last_classes = mentions.classes[first_tokens], mentions.classes[first_tokens + is_phrase]
    list_sizes = np.bincount(text_lists)
    columns = {
        "list_offset": lists,
        "term": terms,
        "first_mention": offsets[:-1],
        "mention_count": sizes[frequent],
        "review_count": sum_segments(is_new_review, offsets),
        "list_size": list_sizes[lists],
        "frequency": background.get_frequencies(terms),
        "is_phrase": is_phrase,
        "is_generic": has_class(first_classes, WordClass.GENERIC | WordClass.BROAD) & ~is_phrase,
        "is_foreign_function": has_class(first_classes | last_classes, WordClass.FOREIGN_FUNCTION),
        "is_foreign": sum_segments(is_english.take(text_indices), offsets) < sizes[frequent] / 2,
        "list_english_share": np.bincount(text_lists, is_english)[lists] / list_sizes[lists],
    }
    is_stop_word = pl.col("is_foreign_function") & pl.col("is_foreign")
    return pl.DataFrame(columns).filter(pl.col("review_count") >= MIN_REVIEW_COUNT, ~is_stop_word), order


def _find_name_words(rows: pl.DataFrame) -> pl.Series:
    """Returns `list_offset << 32 | word` for each word of the id, name, city and categories of each list's item."""
    tokens = tokenize_texts(rows["item_description"].filter(rows["list_offset"].is_first_distinct()))
    return pl.Series(expand_offsets(tokens.text_offsets).astype(np.int64) << 32 | tokens.words)


def _describe_usage(
    terms: pl.DataFrame, order: np.ndarray, rows: pl.DataFrame, mentions: Mentions, sentences: Sentences
) -> pl.DataFrame:
    """Adds to `terms` how their mentions are used in sentences, and the best mention to quote."""
    tokens, sizes = mentions.tokens, terms["mention_count"].to_numpy()
    order, offsets = gather_segments(order, terms["first_mention"].to_numpy(), sizes)
    token_indices, is_phrase = mentions.token_indices.take(order), terms["is_phrase"].to_numpy()
    sentence_indices = expand_offsets(sentences.token_offsets).take(token_indices)
    is_adjacent = tokens.are_adjacent(token_indices)
    previous_classes = mentions.classes.take(token_indices - 1) * is_adjacent
    last_indices = token_indices + np.repeat(is_phrase, sizes)

    def compute_mean(values: np.ndarray) -> np.ndarray:
        return sum_segments(values, offsets) / sizes

    opinions = sentences.measure_opinions(sentence_indices, token_indices, last_indices)
    next_indices = (last_indices + 1).clip(max=len(tokens.words) - 1)
    is_compound_part = tokens.follow_hyphen(token_indices) | tokens.follow_hyphen(next_indices)
    has_particle = has_class(mentions.classes.take(token_indices + 2, mode="clip"), WordClass.PARTICLE)
    has_particle &= token_indices + 2 < sentences.token_offsets.take(sentence_indices + 1)
    is_negated = mentions.find_negated(token_indices, sentences.token_offsets.take(sentence_indices))
    # "Didn't make me break out" is no quote for a complaint that most reviews state without a negation.
    is_atypical = is_negated != np.repeat(compute_mean(is_negated) > 0.5, sizes)
    quote_scores = sentences.quote_scores.take(sentence_indices) + 1.2 * opinions - 1.5 * is_atypical - is_compound_part
    best = find_segment_maxima(quote_scores, offsets[:-1])
    name_words, list_keys = _find_name_words(rows).implode(), terms["list_offset"].to_numpy() << 32
    first_tokens, last_tokens = token_indices[best], last_indices[best]

    def compute_extension_share(neighbours: np.ndarray, is_joined: np.ndarray) -> np.ndarray:
        """The share of the mentions that have the same adjacent content word as the quoted one or the previous one."""
        words = tokens.words.take(neighbours)
        classes = mentions.classes.take(neighbours)
        is_content = ~has_class(classes, WordClass.FUNCTION | WordClass.DETERMINER) & ~(
            has_class(classes, WordClass.FOREIGN_FUNCTION) & np.repeat(terms["is_foreign"].to_numpy(), sizes)
        )
        is_repeated = words == np.roll(words, 1)
        # A term's first mention follows another term's, which depends on the batch.
        is_repeated[offsets[:-1]] = False
        is_repeated |= words == np.repeat(words[best], sizes)
        return compute_mean(is_joined & is_content & is_repeated)

    is_inside_sentence = tokens.are_adjacent(last_indices)
    return terms.with_columns(
        agreement=compute_mean(sentences.agreement.take(sentence_indices)),
        opinion=compute_mean(opinions),
        opinion_sum=sum_segments(opinions.clip(0), offsets),
        quote_opinion=opinions[best],
        particle_share=compute_mean(has_particle),
        compound_share=compute_mean(is_compound_part),
        noun_share=compute_mean(has_class(previous_classes, WordClass.DETERMINER)),
        predicate_share=compute_mean(has_class(previous_classes, WordClass.PREDICATE_MARKER)),
        demonstrative_share=compute_mean(has_class(previous_classes, WordClass.DEMONSTRATIVE)),
        capitalized_share=compute_mean(tokens.are_capitalized(last_indices) & is_inside_sentence)
        / compute_mean(is_inside_sentence).clip(0.1),
        extension_share=np.maximum(
            compute_extension_share(token_indices - 1, is_adjacent),
            compute_extension_share(next_indices, tokens.are_adjacent(next_indices) & (next_indices > last_indices)),
        ),
        is_name=pl.Series(list_keys | tokens.words[first_tokens]).is_in(name_words)
        | pl.Series(list_keys | tokens.words[last_tokens]).is_in(name_words),
        side=rows["side"].gather(mentions.text_indices[order[best]]),
        is_praise=has_class(mentions.classes[first_tokens], WordClass.PRAISE),
        is_phrasal_verb=has_class(mentions.classes[last_tokens], WordClass.PARTICLE),
        is_complaint=has_class(mentions.classes[first_tokens], WordClass.COMPLAINT),
        is_quotable=np.isfinite(quote_scores[best]),
        first_stem=compute_stems(tokens.heads[first_tokens]),
        last_stem=compute_stems(tokens.heads[last_tokens]),
        first_token=first_tokens,
        last_token=last_tokens,
        sentence_index=sentence_indices[best],
        text_index=mentions.text_indices[order[best]],
    )


def _compute_keyness(smoothing: float) -> pl.Expr:
    """The term's review count times the log of how much more common it is in the list than in the dataset."""
    count = pl.col("review_count")
    return count * (smoothing + count / (pl.col("frequency") * pl.col("list_size") + 0.5)).log()


def _take_best(terms: pl.LazyFrame, score: pl.Expr, count: int) -> pl.DataFrame:
    """Returns the `count` terms of each list with the highest `score`, in that order, numbered by `index`."""
    return (
        terms.with_columns(score=score)
        .sort("list_offset", "score", "term", descending=[False, True, False])
        .with_columns(index=pl.int_range(pl.len()).over("list_offset"))
        .filter(pl.col("index") < count)
        .collect()
    )


def _shortlist_topics(terms: pl.DataFrame) -> pl.DataFrame:
    col = pl.col
    candidates = terms.lazy().filter(
        ~col("is_generic"),
        col("review_count") >= MIN_REVIEW_SHARE * col("list_size"),
        # In a list with many English reviews, a word of another language is not what the list is about.
        ~col("is_foreign") | (col("list_english_share") < 0.3),
    )
    score = _compute_keyness(KEYNESS_SMOOTHING) * pl.when("is_phrase").then(PHRASE_FACTOR).otherwise(1)
    # Among a list's many terms, some reach a small count by chance.
    return _take_best(candidates, score * (1 - CHANCE_REVIEW_COUNT / col("review_count")), TOPIC_SHORTLIST_SIZE)


def _drop_phrase_parts(shortlist: pl.DataFrame) -> pl.LazyFrame:
    """Drops a word whose reviews mostly have it in one phrase, as "desk" is in "front desk"."""
    col = pl.col
    parts = pl.concat(
        shortlist.lazy().filter("is_phrase").select("list_offset", first_stem=stem, phrase_count="review_count")
        for stem in ("first_stem", "last_stem")
    )
    counts = parts.group_by("list_offset", "first_stem").agg(col("phrase_count").max())
    terms = shortlist.lazy().join(counts, ["list_offset", "first_stem"], "left")
    return terms.filter(col("is_phrase") | (col("phrase_count").fill_null(0) <= MAX_PHRASE_SHARE * col("review_count")))


def _select_topics(shortlist: pl.DataFrame) -> pl.DataFrame:
    """Returns up to `TOPIC_COUNT` terms per list with their `bit`. No two of a list share a word stem."""
    col = pl.col
    has_opinion_words = ~col("is_foreign") & (col("side") != "unrated")
    is_judged = (col("opinion") >= MIN_OPINION) & (col("opinion_sum") >= MIN_OPINION_SUM) & (col("quote_opinion") > 0)
    # Many complaints are plain facts, such as "the lid came off".
    is_prominent = (
        (col("opinion") >= 0)
        & (col("review_count") >= MIN_PROMINENT_COUNT)
        & ((col("review_count") >= MIN_PROMINENT_SHARE * col("list_size")) | (col("agreement") >= MAX_AGREEMENT / 2))
    )
    candidates = _drop_phrase_parts(shortlist).filter(
        col("is_quotable"),
        ~col("is_name"),
        col("is_phrase") | (col("noun_share") + col("predicate_share") >= MIN_MARKED_SHARE),
        col("demonstrative_share") < MAX_DEMONSTRATIVE_SHARE,
        # German capitalizes every noun.
        (col("capitalized_share") < MAX_CAPITALIZED_SHARE) | (col("is_foreign") & ~col("is_phrase")),
        col("extension_share") < MAX_EXTENSION_SHARE,
        col("compound_share") < MAX_COMPOUND_SHARE,
        col("particle_share") < MAX_COMPOUND_SHARE,
        col("agreement") >= 0,
        # "clean" among critical topics stands for "not clean", and "break out" among favourable ones for its negation.
        ~pl.when(col("side") == "critical")
        .then("is_praise")
        .otherwise((col("is_complaint") | col("is_phrasal_verb")) & (col("side") == "favourable")),
        ~has_opinion_words | is_judged | is_prominent,
    )
    agreement = col("agreement") + OPINION_WEIGHT * col("opinion").clip(0)
    noun_factor = pl.when("is_phrase").then(1).otherwise((0.6 + col("noun_share")).clip(upper_bound=1))
    ordered = _take_best(
        candidates, col("score") * (AGREEMENT_SMOOTHING + agreement) * noun_factor, TOPIC_SHORTLIST_SIZE
    )
    lists, first, last = (ordered[name].to_numpy() for name in ("list_offset", "first_stem", "last_stem"))
    bits, remaining = np.full(len(ordered), -1), np.arange(len(ordered))
    for bit in range(TOPIC_COUNT):
        is_best = np.diff(lists[remaining], prepend=-1) != 0
        bits[remaining[is_best]] = bit
        best = remaining[is_best][np.cumsum(is_best) - 1]
        overlaps = [own[remaining] == other[best] for own in (first, last) for other in (first, last)]
        remaining = remaining[~np.any(overlaps, axis=0)]
    return ordered.with_columns(bit=bits).filter(col("bit") >= 0)


def _select_key_terms(terms: pl.DataFrame, topics: pl.DataFrame) -> pl.DataFrame:
    """Returns the most characteristic other words of each list, which widen the coverage of the picks."""
    words = terms.lazy().filter(~pl.col("is_phrase"), _compute_keyness(0) > 0)
    candidates = words.select("list_offset", "term", keyness=_compute_keyness(0))
    candidates = candidates.join(topics.lazy(), on=["list_offset", "term"], how="anti")
    best = _take_best(candidates, pl.col("keyness"), MASK_BITS - TOPIC_COUNT)
    return best.select("list_offset", "term", bit=TOPIC_COUNT + pl.col("index"))


def discover_terms(
    rows: pl.DataFrame, mentions: Mentions, token_sentiments: np.ndarray, background: Background
) -> pl.DataFrame:
    """Returns the terms of each list in `rows`, in `TERM_SCHEMA`. Only topics have `topic`, `review_id` and `quote`.

    `rows` is sorted by `list_index`, has at most `2**LIST_BITS` lists, and fewer than `2**MENTION_BITS` mentions.
    """
    if len(mentions.terms) == 0:
        return pl.DataFrame(schema=TERM_SCHEMA)
    tokens, list_indices = mentions.tokens, rows["list_index"].unique(maintain_order=True)
    rows = rows.with_columns(list_offset=pl.col("list_index").rle_id().cast(pl.Int64))
    terms, order = _count_terms(mentions, rows["list_offset"].to_numpy(), mentions.find_english_texts(), background)
    sentences = _describe_sentences(rows, mentions, token_sentiments)
    topics = _select_topics(_describe_usage(_shortlist_topics(terms), order, rows, mentions, sentences))
    first_tokens, last_tokens, sentence_indices = (
        topics[name].to_numpy() for name in ("first_token", "last_token", "sentence_index")
    )
    quotes = tokens.decode_ranges(*(sentences.byte_offsets[sentence_indices + offset] for offset in (0, 1)))
    quoted_topics = topics.select("list_offset", "term", "bit").with_columns(
        topic=tokens.decode_ranges(tokens.starts[first_tokens], tokens.find_ends(last_tokens)).str.to_lowercase(),
        review_id=rows["review_id"].gather(topics["text_index"]),
        quote=quotes.str.strip_chars(),
    )
    selected = pl.concat([quoted_topics, _select_key_terms(terms, topics)], how="diagonal")
    selected = selected.with_columns(list_index=list_indices.gather(selected["list_offset"]))
    return selected.select(pl.col(name).cast(dtype) for name, dtype in TERM_SCHEMA.items())
