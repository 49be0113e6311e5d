"""Typed records that are stored in the data directory and shared between layers."""

from pydantic import AliasChoices, BaseModel, Field

STARTER_NAME = "starter v1"


class LocalModelScope(BaseModel):
    city: str | None = None
    category: str | None = None


class ModelSelection(BaseModel):
    """The models that serve a dataset. Without `version`, the starter serves."""

    name: str = STARTER_NAME
    # The dataset that trained the model, which differs with `model_from`.
    dataset: str | None = None
    version: int | None = None
    # The cache key of the training that produced it.
    candidate: str | None = None
    # Cities and categories with a model of their own, the largest gain first.
    local: list[LocalModelScope] = []


class BaselineGain(BaseModel):
    """The headline metric's paired gain over the best simple sort."""

    ranker: str
    metric: str
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def description(self) -> str:
        metric = {"auc_gain": "AUC", "pairs_gain": "the share of pairs in the voters' order"}[self.metric]
        interval = f" (95% interval {self.low:+.3f} to {self.high:+.3f})" if self.low is not None else ""
        return f'Against the best simple sort, "{self.ranker}", {metric} is {self.value:+.3f}{interval}.'


class PromotionDecision(BaseModel):
    """Whether a partition's candidate was put into service, and what it was trained on."""

    accepted: bool
    reason: str
    # The candidate was not accepted for an ordinary reason, such as too few votes.
    expected: bool = False
    # A city's or category's gain over the dataset's model.
    gain: float | None = None
    candidate: str = ""
    # For a city or category: the dataset's latest candidate at the time.
    dataset_candidate: str | None = None
    # A hash of the training code and settings.
    training_version: str = ""
    reviews_key: str = ""
    vote_count: int = 0


class ModelVersionRecord(PromotionDecision, LocalModelScope):
    """version.json of a kept model. Stored format 1 named the baseline `closest_rival`."""

    best_baseline: BaselineGain | None = Field(
        default=None, validation_alias=AliasChoices("best_baseline", "closest_rival")
    )
    stored_at: float = 0
