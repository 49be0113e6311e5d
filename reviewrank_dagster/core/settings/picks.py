"""Settings that steer the picks."""

from typing import Self

from pydantic import Field, model_validator

from reviewrank_dagster.core.settings.section import Section


class PickRules(Section):
    """The `[picks]` table."""

    favourable_min_stars: float = Field(4, ge=1, le=5, description="The lowest favourable rating.")
    critical_max_stars: float | None = Field(None, ge=1, le=5, description="The highest critical rating.")
    max_age_days: int | None = Field(None, ge=1, description="Maximum age of a pick, from the item's newest review.")
    exclude_incentivized: bool = Field(False, description="Incentivized reviews are never picked.")
    hide: list[str] = Field([], description="Review ids that are never picked.")
    pin: list[str] = Field([], description="Review ids that come first on their side.")

    @model_validator(mode="after")
    def require_disjoint_sides(self) -> Self:
        if self.critical_max_stars is not None and self.critical_max_stars >= self.favourable_min_stars:
            raise ValueError(
                f"critical_max_stars ({self.critical_max_stars:g}) must be below "
                f"favourable_min_stars ({self.favourable_min_stars:g})"
            )
        return self
