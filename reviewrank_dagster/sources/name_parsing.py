"""Reduces a column name to concepts: `reviews.numHelpful` is {review, count, helpful}."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

# Concept to its other spellings. Plurals, camelCase and concatenations ("thumbsupcount") need no entry.
SPELLINGS = {
    # Subjects
    "review": "reviewed opinion testimonial avis rezension bewertung meinung resena recensione avaliacao opinia "
    "recenzja beoordeling отзыв レビュー 评论 리뷰",
    "comment": "kommentar commentaire comentario commento komentarz комментарий コメント",
    "user": "author reviewer customer consumer member profile buyer guest contributor commenter poster client "
    "critic autor auteur autore benutzer kunde kunden utilisateur usuario utente автор 投稿者 用户",
    "item": "product prod business hotel app application listing place restaurant book movie film game course "
    "clothing recipe offering gmap property venue drug medicine airline package album wine beer car vehicle "
    "anime podcast tour attraction produkt produit producto prodotto produto artikel товар 商品",
    "company": "firm employer",
    "seller": "store shop merchant vendor brand branch publisher manufacturer",
    "location": "",
    "parent": "",
    "page": "",
    # Identifiers
    "id": "identifier uuid guid uid key",
    "code": "ref reference domain pk fk",
    "handle": "slug",
    "sku": "asin isbn ean upc gtin",
    "name": "nom nombre nome naam nazwa имя 名",
    "nickname": "nick alias login screenname",
    "url": "link uri href permalink",
    # Text
    "text": "txt texte texto testo tekst текст 本文",
    "body": "content inhalt contenu contenido tresc 内容",
    "feedback": "",
    "message": "msg description desc snippet caption remark quote",
    "title": "titel titre titulo titolo tytul заголовок タイトル 标题",
    "headline": "heading header",
    "summary": "subject",
    "pros": "pro advantage",
    "cons": "con disadvantage",
    "liked": "",
    "disliked": "",
    # Ratings
    "star": "sterne etoile estrella stelle estrela sterren 星",
    "rating": "rate rated grade calificacion puntuacion valoracion valutazione ocena оценка 評価 评分 평점",
    "score": "point",
    "overall": "",
    "recommend": "recommended recommendation verdict",
    # Votes
    "helpful": "useful hilfreich utile util nuttig полезно 参考になった 有用",
    "helpfulness": "usefulness",
    "unhelpful": "",
    "like": "kudo clap agree thank",
    "dislike": "disagree",
    "vote": "voting stimme stimmen voto",
    "voted": "",
    "thumb": "",
    "up": "yes",
    "down": "",
    "not": "no non nicht",
    "positive": "pos",
    "negative": "neg",
    "numerator": "sum",
    "denominator": "",
    "found": "people person",
    "total": "all",
    "count": "cnt num n nb anzahl",
    "number": "nr nummer",
    "funny": "",
    "cool": "",
    # Time
    "date": "datetime dt datum fecha дата 日付 投稿日 日期",
    "timestamp": "ts unix epoch",
    "time": "",
    "at": "on when",
    "posted": "submitted submit submission written",
    "published": "publish publication",
    "created": "create creation added ctime",
    "updated": "update modified modification edited edit changed mtime",
    # Moderation
    "approved": "approval curated moderation validate validated",
    "visible": "visibility public active enabled live",
    "hidden": "spam deleted removed rejected private unpublished unapproved trashed archived pending draft",
    "status": "state",
    "type": "kind",
    "reply": "replied response responded answer answered",
    "question": "",
    # Other canonical columns
    "city": "town stadt ville ciudad",
    "category": "categories kategorie categorie categoria",
    "department": "",
    "price": "preis prix precio",
    "language": "lang sprache langue idioma",
    "verified": "",
    "purchase": "purchased",
    "incentivized": "incentivised incentive vine",
    "free": "",
    "hour": "",
    "played": "used",
    "owned": "",
    # No rule accepts `other`, so these words disqualify a name.
    "other": "average avg mean median min max ratio percent percentage pct weighted best rank position index row "
    "unnamed length word char sentiment polarity predicted translated translation scraped scrape crawled crawl "
    "fetched retrieved collected exported imported seen search query request meta metadata source origin order "
    "transaction invoice session ticket owner developer staff admin manager image photo picture video media avatar "
    "email mail phone ip address country countries territory region nationality locale zip postal "
    "lat lng latitude longitude "
    "device platform os browser version variant option size color colour gender sex age height weight tag topic "
    "badge level reputation follower friend fan share view report flagged stay stayed visit visited travel trip "
    "experience flown read started joined birth release delivery shipping expiry year month day week since ago "
    "relative currency quantity qty stock class division channel range scale error token cursor first sub",
}
CONCEPT_BY_WORD = {word: concept for concept, words in SPELLINGS.items() for word in (concept, *words.split())}
# These do not change what a name refers to.
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an the of is was has do did in by for to this it and as de du des del der im ind flag value val data info "
        "detail metric stat attribute field label node edge original full raw plain main primary display given "
        "received last latest iso utc gmt local millis ms unique numeric html usd eur gbp",
    )
)
LEXICON = STOP_WORDS | set(CONCEPT_BY_WORD)
WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
SHORT_SEGMENTS = ("id", "at", "up", "is", "on", "of", "no")
MAX_NAME_LENGTH = 80
PARENT_PREFIX = "parent."


@dataclass(frozen=True)
class ParsedName:
    concepts: frozenset[str]
    # Words outside the lexicon, in the last segment of a dotted path and in the segments before it.
    unknown_word_count: int = 0
    unknown_prefix_count: int = 0
    # How many levels above the record a JSON field is.
    parent_depth: int = 0


@lru_cache(maxsize=2**14)
def normalize_column_name(name: str) -> str:
    """Removes case, spacing, punctuation, and a remark such as (1-5) or (UTC)."""
    return re.sub(r"\([^()]*(\d|utc|gmt)[^()]*\)|[\W_]", "", name.casefold())


def _find_lexicon_word(word: str) -> str | None:
    return next((form for form in (word, word.removesuffix("s")) if form in LEXICON), None)


def _can_be_segment(part: str) -> bool:
    """Excludes fragments that occur by chance, as in "context" and "proposition"."""
    return part in SHORT_SEGMENTS or not part.isascii() or (len(part) > 2 and part not in ("pro", "con"))


@lru_cache(maxsize=2**14)
def _segment_word(word: str) -> tuple[str, ...] | None:
    """Splits a concatenation into lexicon words, or returns None."""
    if known_word := _find_lexicon_word(word):
        return (known_word,)
    for index in range(len(word) - 1, 0, -1):
        head, tail = word[:index], word[index:]
        if (
            all(map(_can_be_segment, (head, tail)))
            and (known_word := _find_lexicon_word(head))
            and (rest := _segment_word(tail))
        ):
            return (known_word, *rest)
    return None


def split_words(text: str) -> list[str]:
    """Returns lowercase words without accents, in their lexicon form where they have one."""
    text = unicodedata.normalize("NFKC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))
    words = [word.casefold() for word in WORD.findall(text)]
    # "No. of likes" is a count; "no votes" and "helpful no" are negations.
    if words[:1] == ["no"] and words[1:] not in ([], ["vote"], ["votes"], ["count"]):
        words[0] = "count"
    return [part for word in words for part in _segment_word(word) or re.split("(?<=...)(?=name$)", word)]


@lru_cache(maxsize=2**14)
def parse_column_name(name: str) -> ParsedName:
    if len(name) > MAX_NAME_LENGTH:
        return ParsedName(frozenset({"other"}))
    parent_depth = 0
    while name.startswith(PARENT_PREFIX):
        name, parent_depth = name.removeprefix(PARENT_PREFIX), parent_depth + 1
    name = re.sub(r"(?i)\([^()]*\d[^()]*\)|out[\W_]?of[\W_]?\d+|\d[\W_]?to[\W_]?\d+|since[\W_]?epoch", " ", name)
    *prefix, leaf = (split_words(segment) for segment in re.split(r"[./](?=\w)", name))
    prefix_words = [word for words in prefix for word in words]
    concepts = frozenset(CONCEPT_BY_WORD[word] for word in (*prefix_words, *leaf) if word in CONCEPT_BY_WORD)
    leaf_count, prefix_count = (sum(not _find_lexicon_word(word) for word in words) for words in (leaf, prefix_words))
    return ParsedName(concepts, leaf_count, prefix_count, parent_depth)
