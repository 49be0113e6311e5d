"""The study's HTML page and its summary. They quote no review and name no author."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.report import markdown
from reviewrank_dagster.study.claims import CLAIMS, MIN_EFFECT, Outcome, Verdict
from reviewrank_dagster.study.experiments import EXPERIMENTS, LEAK_FREE, LITERAL, PAPERS, SEED, Experiment
from reviewrank_dagster.study.results import ExperimentResult

TEMPLATE = Path(__file__).parent / "templates" / "study.html"
SYNTHETIC_WARNING = (
    "This data is synthetic. The figures show that the experiments run, and say nothing about real reviews."
)
PROTOCOL_DESCRIPTION = (
    "Leak-free figures are the ones to trust: an author's reputation comes only from earlier reviews, items are held "
    "out whole, and features are selected inside the training folds. Literal figures take the papers' definitions at "
    "their word, so an author's averages include the votes of the very review being predicted, and the fewer reviews "
    "an author has, the more this inflates them."
)
TALLY_LABELS = {
    Outcome.REPLICATES: "replicated",
    Outcome.FAILS: "not replicated",
    Outcome.INCONCLUSIVE: "inconclusive",
    Outcome.UNTESTED: "not testable here",
}
NOT_COMPARED = "The data lacks the features or reviews that the claim compares."


@dataclass(frozen=True)
class ClaimRow:
    statement: str
    experiment: Experiment
    leak_free: Verdict
    literal: Verdict | None


@dataclass(frozen=True)
class PaperSection:
    title: str
    experiments: list[tuple[Experiment, ExperimentResult]]

    @property
    def skip_reason(self) -> str | None:
        """Why the paper's dataset could not be built."""
        return self.experiments[0][1].skipped

    @property
    def shown_experiments(self) -> list[tuple[Experiment, ExperimentResult]]:
        """All but those skipped for `skip_reason`, which is stated once."""
        return [pair for pair in self.experiments if not self.skip_reason or pair[1].skipped != self.skip_reason]

    @property
    def claims(self) -> list[ClaimRow]:
        rows = []
        for experiment, result in self.experiments:
            untested = Verdict(Outcome.UNTESTED, "" if self.skip_reason else result.skipped or NOT_COMPARED)
            for key, statement in CLAIMS.get(experiment.name, {}).items():
                verdicts = result.verdicts.get(key, {})
                rows.append(ClaimRow(statement, experiment, verdicts.get(LEAK_FREE, untested), verdicts.get(LITERAL)))
        return rows

    @property
    def tally(self) -> str:
        counts = Counter(claim.leak_free.outcome for claim in self.claims)
        parts = [f"{counts[outcome]} {label}" for outcome, label in TALLY_LABELS.items() if counts[outcome]]
        return f"Of {counts.total()} claims: {', '.join(parts)}."

    @property
    def caveats(self) -> list[str]:
        return [caveat for _, result in self.experiments for caveat in result.caveats]


def _group_by_paper(results: Mapping[str, ExperimentResult]) -> list[PaperSection]:
    return [
        PaperSection(
            title, [(experiment, results[experiment.name]) for experiment in EXPERIMENTS if experiment.paper == paper]
        )
        for paper, title in PAPERS.items()
    ]


def build_summary(results: Mapping[str, ExperimentResult], is_synthetic: bool) -> list[str]:
    """The tallies, headlines and caveats, then each reason for skipping. Synthetic data gets no tally or headline."""
    lines, skip_lines = [SYNTHETIC_WARNING] if is_synthetic else [], []
    for paper in _group_by_paper(results):
        statements = [] if paper.skip_reason else [paper.tally]
        statements += [result.headline for _, result in paper.experiments if result.headline]
        lines += [f"{paper.title}: {statement}" for statement in statements if not is_synthetic]
        if paper.caveats:
            lines.append(f"{paper.title}: {' '.join(paper.caveats)}")
        if paper.skip_reason:
            skip_lines.append(f"{paper.title}: skipped. {paper.skip_reason}")
        skip_lines += [
            f"{paper.title}, {experiment.title.lower()}: skipped. {result.skipped}"
            for experiment, result in paper.shown_experiments
            if result.skipped
        ]
    return lines + skip_lines


def format_claims(results: Mapping[str, ExperimentResult]) -> str:
    """The leak-free verdicts, as a Markdown table."""
    rows = [
        (paper.title, claim.statement, *claim.leak_free) for paper in _group_by_paper(results) for claim in paper.claims
    ]
    return markdown.format_table(["Paper", "Claim", "Verdict", "Evidence"], rows)


def render_study(
    partition: Partition, results: Mapping[str, ExperimentResult], is_synthetic: bool, version: str
) -> str:
    from reviewrank_dagster.report.page import render_page

    return render_page(
        TEMPLATE,
        subject=partition.title if partition.is_dataset_level else f"{partition.dataset}, {partition.title}",
        warning=SYNTHETIC_WARNING if is_synthetic else None,
        protocols=PROTOCOL_DESCRIPTION,
        # A paper that the data supports comes first.
        papers=sorted(_group_by_paper(results), key=lambda paper: bool(paper.skip_reason)),
        min_effect=MIN_EFFECT,
        version=version,
        seed=SEED,
    )
