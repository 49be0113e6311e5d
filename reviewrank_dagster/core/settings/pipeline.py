"""Settings that a run may override in the launchpad."""

from pydantic import Field

from reviewrank_dagster.core.settings.section import Section


class PipelineSettings(Section):
    """What a run may also override in Dagster's launchpad."""

    picks_per_side: int = Field(5, ge=1, le=50, description="Recommendations per item and side.")
    trees: int = Field(100, ge=10, le=2000, description="Trees in each fold's model.")
    max_training_reviews: int = Field(120_000, ge=1000, description="Larger datasets train on a sample of this size.")
    min_partition_reviews: int = Field(500, ge=1, description="Voted reviews that a city or category needs.")
    max_partitions: int = Field(50, ge=0, description="Most cities and categories per dataset, largest first.")
    max_loss: float = Field(0.25, ge=0, le=1, description="Share of reviews or votes that may vanish unasked.")
    leave_one_item_out: bool = Field(False, description="The study holds items out one at a time, not in folds.")
    study_min_votes: int | None = Field(None, ge=1, description="Votes that a review needs for Ghenai's label.")


def describe_range(name: str) -> str:
    """The values that a setting accepts, in words."""
    bounds = {
        bound: getattr(rule, bound)
        for rule in PipelineSettings.model_fields[name].metadata
        for bound in ("ge", "le")
        if hasattr(rule, bound)
    }
    if not bounds:
        return "true or false"
    return f"{bounds['ge']} to {bounds['le']}" if "le" in bounds else f"{bounds['ge']} or more"
