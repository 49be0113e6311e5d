"""Detects a review's own statement that its author was given the item."""

import polars as pl

# The patterns apply to lowercase text. ASCII classes and few counted repetitions keep their automata small.
_WORD = "(?:[a-z]+ )"
_RECEIVED = "(?:rec(?:ei|ie)ved?|given|sent)(?: me)?"
_GIFT = "(?:products?|samples?|copy|key|unit|items?)"
_FREE = "(?:free|compl[ie]mentary)"
_OCCASION = (
    "(?:(?:my|our) (?:[0-9a-z]+ )?)?"
    "(?:christmas|xmas|hanukkah|birthday|b-?day|anniversary|wedding|graduation|shower|(?:mother|father|valentine)['’]?s)"
)
DISCLOSURE_PATTERN = "|".join(
    (
        f"in (?:exchange|return) for {_WORD}{{0,4}}(?:review|opinion|feedback|thoughts)",
        f"{_RECEIVED} (?:this|these|it|them|{_WORD}{{0,2}}{_GIFT}) {_WORD}{{0,5}}"
        "(?:for free|free (?:of charge|from|for|to|in) |compl[ie]mentary|to (?:test|review)|for (?:a )?review)",
        f"(?:{_RECEIVED}|got) (?:this|these) (?:{_GIFT} )?(?:for |as an? )?{_FREE}",
        f"{_RECEIVED} (?:an? )?{_FREE} {_GIFT}",
        f"(?:was|been|were) (?:kindly )?(?:sent|provided) {_WORD}{{1,6}}to (?:try|test|review)",
        f"{_RECEIVED} (?:this|these|it) {_WORD}{{0,3}}to try",
        f"i {_RECEIVED} the {_WORD}{{1,8}}to (?:test|review) ",
        "(?:chance|opportunity|chosen|selected) to (?:test|review|sample) ",
        f"{_GIFT} (?:was )?(?:{_RECEIVED}|provided) (?:to me )?(?:for )?(?:free|review)",
        r"(?:was|been|being|got|kindly) gifted|gifted (?:by|from|to me|this|me this|product)|[#(\[*]gifted",
        "for (?:testing|review(?:ing)?) purposes|collected as part of a promotion|vine customer review",
        "compl[ie]mentary (?:from [a-z]|(?:for|to) (?:test|review))|(?:this|product) compl[ie]mentary[.,!]",
        "for (?:my|an?) (?:honest|unbiased) (?:review|opinion)|opinions? (?:is|are) (?:all )?my own",
        f"(?:as|was|is) an? (?:{_FREE} )?gift from|was sent (?:this|these) |sent me this product",
        f"(?:try|tried|test) (?:this|these) {_WORD}{{0,2}}for free|for free to (?:test|try|review)",
        "as an incentive|incenti[vc]i[sz]ed|(?:free sample|sampling) (?:program|campaign)",
        "#(?:sponsored|compl[ie]mentary|freeproduct)|sponsored (?:post|review)|influenster|bzzagent|voxbox",
        "kostenlos (?:zum testen|erhalten)|reçu gratuitement|recib[ií] (?:este producto )?gratis",
    )
)
# Every match of `DISCLOSURE_PATTERN` contains one of these literals, which are several times faster to search for.
KEYWORD_PATTERN = (
    "receive|recieve|given |sent |got th|provided |exchange|return for|gifted|purposes|promotion|vine cu|sponsored|"
    "incenti|sample program|sample campaign|sampling |influenster|bzzagent|voxbox|"
    "mentary from|mentary for|mentary to |this compl|product compl|honest |"
    "gift from|my own|for free|#free|#compl|to test |to review |to sample |unbiased|kostenlos|gratuitement|gratis"
)
DENIAL_PATTERN = "|".join(
    (
        f"(?:(?:^|[^a-z])(?:not|never|non?)|n['’]t)[ -]{_WORD}{{0,2}}(?:{DISCLOSURE_PATTERN})",
        f"gifted {_WORD}{{0,4}}(?:(?:by|from|to) (?:my (?:[a-gi-z]|hu)|a friend)|for {_OCCASION})",
        "gift from (?:my|our|an?|another|one|some(?:one|body)?|family|friends?|mom|santa|the hotel|the resort) ",
        f"(?:reviews|reviewers|people|others|everyone) {_WORD}{{0,4}}(?:{DISCLOSURE_PATTERN})",
        "compl[ie]mentary from (?:the (?:hotel|airport|bar|front)|noon|about|around)",
        "incentivi[sz]ed reviews|influenster review(?:s|ers)",
    )
)


def detect_disclosures(texts: pl.Series) -> pl.Series:
    """False where the text denies an incentive ("I was not given this for free"), or ascribes it to other reviews."""
    texts = texts.str.to_lowercase()
    indices = texts.str.contains(KEYWORD_PATTERN).arg_true()
    for pattern, expected in ((DISCLOSURE_PATTERN, True), (DENIAL_PATTERN, False)):
        if len(indices):
            indices = indices.filter(texts.gather(indices).str.contains(pattern) == expected)
    return pl.repeat(False, len(texts), eager=True).scatter(indices, True)
