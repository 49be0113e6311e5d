"""Word classes that decide which words may form a topic. The tokenizer folds case and plurals for these lists too."""

from enum import IntFlag
from functools import cache

import numpy as np
import polars as pl

from reviewrank_dagster.core.array_kernels import gather
from reviewrank_dagster.ranking.topics.opinion_words import COMPLAINT_WORDS, PRAISE_WORDS
from reviewrank_dagster.ranking.topics.tokenizer import tokenize_texts

TABLE_BITS = 22


class WordClass(IntFlag):
    # An English function word: never part of a term.
    FUNCTION = 1
    # Says nothing about an item: never part of a topic.
    GENERIC = 2
    # Too broad alone, but may be part of a two-word topic.
    BROAD = 4
    # Precedes a noun.
    DETERMINER = 8
    # Precedes a word for the item itself, as in "this serum".
    DEMONSTRATIVE = 16
    NEGATION = 32
    # A stop word in another language. It applies only in texts that are not English.
    FOREIGN_FUNCTION = 64
    # Precedes a descriptive adjective or verb, as in "too sticky" and "it leaks".
    PREDICATE_MARKER = 128
    # A function word that may end a two-word topic, as in "fell apart".
    PARTICLE = 256
    PRAISE = 512
    COMPLAINT = 1024


FUNCTION_WORDS = """
a about above across after again against ago all almost along already also although always am among an and another any
anybody anymore anyone anything anyway anywhere apart are aren around as at away be became because become been before
behind being below beside besides between beyond both but by can cannot cant could couldn couldnt d did didn didnt do
does doesn doesnt doing don done dont down due during each eight either else elsewhere enough etc even ever every
everybody everyone everything everywhere except few first five for four from further get gets getting got gotten had
hadn half has hasn have haven havent having he her here hers herself him himself his how however i if im in inside
instead into is isn isnt it its itself ive just last least less let ll m many may maybe me might mine more most mostly
much must my myself nd near neither never next nine no nobody none nor not nothing now nowhere of off often on once one
only onto or other otherwise our ours ourselves out over own per perhaps quite rather rd re really s same second seven
several she should shouldn since six so some somebody somehow someone something sometimes somewhat somewhere st still
such t ten th than that the their theirs them themselves then there therefore these they third this those though three
through throughout thru thus till to together too toward twice two under unless until up upon us ve very via was wasn
wasnt we well were weren what whatever when whenever where whereas whether which while who whole whom whose why will
with within without won wont would wouldn wouldnt yes yet you your yours yourself
"""
GENERIC_WORDS = """
able absolute absolutely acceptable accommodation accomodation actual actually add added addicted adding adequate adore
amazed amazing amazingly amazon amount apparently appear appearance appeared applied apply applying arrival arrive
arrived ask asked asking attending available average avoid aware awesome awful bad badly barely basically beautiful
beautifully begin beginning believe best better bien bit boa bom bon bonne bonus bother bought brand brilliant bring
brought buena bueno bummer buono buy buying call called came cause caused causing certain certainly chance change
changed changer choice choose chose claim clearly com come coming compare compared complain complaint complete
completely complimentary con concept confused consider considering constantly continue couple course crap crazy current
currently cute day decent decide decided definately definitely delicious didnt difference different disappoint
disappointed disappointing disappointment disgusting dislike dissatisfied dump earlier easily empfehlen end ended enjoy
enjoyable enjoyed entire especially essentially euro exactly example excelente excellent exchange excited expect
expectation expected expecting experience experienced extra extremely fab fabulous fact fair fairly fan fantastic far
fault fave favorite favourite feel feeling felt figure finally find fine finish finished following forward found frankly
full fully fun garbage gave generally genial gifted gioco give given giving glad go goes going gone gonna good gorgeous
gra grail great gross gry guess gut gute guten guter guy happen happened happy hate hated hear heard help helped helping
highly holy honest honestly hope hoped hoping horrible hour http https huge hype idea ideal immediately important
impossible impressed impressive incentivized incredible incredibly influenster instantly interesting issue item jeu job
jogo juego keep keeping kept kind kinda knew know lack lately later leave leaving left like liked likely literally lol
longer look looked looking lot love loved lovely loving luck made main major make making mala malo matter mean meant
mediocre meh mention mentioned middle min mind minor minute miss moment month move name nasty nearly need needed
negative new nice nicely normally note notice noticeable noticeably noticed obsessed obviously offer offered okay omg
opinion option ottimo outstanding overall overrated oyun partial particular particularly pass past paying people perfect
perfectly person personal personally pleasant pleasantly please pleased plenty plus point poor positive possible
possibly potential prefer pretty previous pro probably problem prodotto product producto produit produkt produto
promising promotion provide provided purchase purchased purchasing put putting quickly quit rate rated rating rave read
reading ready real realize realized reason receive received recent recently recomendo recomiendo recommande recommend
recommendation recommended refund regret repurchase repurchasing rest result review reviewed reviewer reviewing right
routine ruim sad sadly said sample sampled sampling satisfied saw say saying schlecht see seeing seem seemed seen self
sent seriously shame show significant similar simply sister skeptical slightly soon sorry sort special spend spent spiel
sponsored star start started starting stay stayed staying stop stuff suck suggest super superb suppose supposed sure
surprise surprised take taken taking tell tend terrible terrific test tested testing thank thing think thinking thought
threw throw time today told toll ton took total totally trash tried true truly try trying turn turned type typical
typically unable understand unfortunately unhappy unique unlike update upper use used useless using usual usually
various version visible want wanted waste wasted watching way week weird went wish wonder wonderful wonderfully worked
worse worst worth worthy wow write wrong www yeah year yummy игр игра игре игрой игру игры отличная отлично рекомендую
товар хорошая хорошо
"""
BROAD_WORDS = """
air app application area back base basic benefit best big bigger black block body book booked boost bottle bottom box
buck budget building bunch business care case cheap check checked cheek chin city clear close color company container
cream customer daily daughter deal desk dev difficult dollar double early easy effect end evening extra eye face family
feet fit flavor flight floor foot forehead formula free fresh friend front full funny game general genre girl guest hair
hand hard head helpful high holiday home hot hotel house husband improvement jar lady large larger late level life light
line little live local located long low man matter medium mess mom money morning mouth movie natural night non normal
nose number old open order ordered ordering original outside paid pair part pay piece pint place play played player
playing prone property quality quick reason recipe red regular resort restaurant return returned returning room routine
run sense sensitive set shop short side simple single sit site size skin skincare sleep small smaller son standard state
step stop stopped store street strong thin tiny tired top touch town travel trip tube unit upgrade user vacation visit
walk water way wear wearing weekend white wife woman wore work working world
"""
DETERMINERS = """
a an the my our their its his her your no any some of good great nice excellent bad poor terrible horrible strong
der die das den dem ein eine einen kein keine le la les l un une du des el los las una o os um uma il lo gli de het een
"""
PREDICATE_MARKERS = """
too very so bit little super extremely slightly quite more it they feel felt is was are were
sehr très trop muy muito molto troppo очень слишком
"""
PARTICLES = "out off apart"
# Topics of one list differ in their first four bytes. The words of each of these groups count as equal too.
SYNONYM_GROUPS = (
    "smell scent fragrance odor odour",
    "noise loud",
    "price cost expensive overpriced",
    "dry dried drying dryness",
    "oil oily greasy",
    "break broke",
    "hydrating moisturizing",
)
DEMONSTRATIVES = "this these dieses dieser diese ce cet cette este esta esse essa questo questa"
NEGATIONS = """
not no never rarely hardly t nothing without didnt dont doesnt wasnt isnt
nicht kein keine pas não non не
"""


@cache
def _build_class_table() -> np.ndarray:
    import stopwordsiso

    foreign_words = stopwordsiso.stopwords(stopwordsiso.langs() - {"en", "ja", "th", "zh"})
    words_by_class = {
        WordClass.FUNCTION: FUNCTION_WORDS,
        WordClass.GENERIC: GENERIC_WORDS,
        WordClass.BROAD: BROAD_WORDS,
        WordClass.DETERMINER: DETERMINERS,
        WordClass.DEMONSTRATIVE: DEMONSTRATIVES,
        WordClass.NEGATION: NEGATIONS,
        WordClass.PREDICATE_MARKER: PREDICATE_MARKERS,
        WordClass.PARTICLE: PARTICLES,
        WordClass.PRAISE: PRAISE_WORDS,
        WordClass.COMPLAINT: COMPLAINT_WORDS,
        WordClass.FOREIGN_FUNCTION: " ".join(foreign_words),
    }
    table = np.zeros(2**TABLE_BITS, np.uint16)
    for word_class, words in words_by_class.items():
        table[tokenize_texts(pl.Series([words])).words >> (32 - TABLE_BITS)] |= word_class.value
    return table


def classify_words(words: np.ndarray) -> np.ndarray:
    """Returns the `WordClass` bits of each word hash."""
    return gather(_build_class_table(), words >> (32 - TABLE_BITS))


@cache
def _build_synonym_stems() -> dict[int, int]:
    groups = (tokenize_texts(pl.Series([group])).heads.astype(np.uint32).tolist() for group in SYNONYM_GROUPS)
    return {stem: stems[0] for stems in groups for stem in stems}


def compute_stems(heads: np.ndarray) -> pl.Series:
    """Returns a value per word that is equal for most inflections of it, and for `SYNONYM_GROUPS`."""
    return pl.Series(heads.astype(np.uint32)).replace(_build_synonym_stems())


def has_class(classes: np.ndarray, word_class: WordClass) -> np.ndarray:
    return classes & np.uint16(word_class) != 0
