"""What the commands print after a run."""

import shlex

from reviewrank_dagster.cli.console import print_message
from reviewrank_dagster.defs.run_outcome import RunOutcome
from reviewrank_dagster.storage.data_directory import Dataset


def print_summary(dataset: Dataset, outcome: RunOutcome, has_run: bool) -> None:
    import polars as pl

    from reviewrank_dagster.storage import registry, releases

    release, name = releases.get_current_release(dataset), shlex.quote(dataset.name)
    record, model = release.record, release.record.model
    print_message(
        f"{dataset.name}{' (synthetic data)' if record.synthetic else ''}{'' if has_run else ' is up to date'}: "
        f"{record.scored_reviews:,} reviews of {record.items:,} items scored by the model {model.name}."
    )
    if not (counts := outcome.review_changes):
        review_count = release.scan_table("reviews").select(pl.len()).collect().item()
        counts = {"added": 0, "updated": 0, "unchanged": review_count, "withdrawn": 0}
    print_message(f"  Reviews: {', '.join(f'{count:,} {change}' for change, count in counts.items())}.")
    if model.dataset != dataset.name or model.version is None:
        print_message("  That model did not learn from this dataset's votes, so no accuracy is claimed.")
    elif not record.synthetic and (baseline := registry.read_version_record(dataset, model.version).best_baseline):
        print_message(f"  {baseline.description}")
    if registry.read_registry(dataset).is_pinned:
        print_message(f"  That model was restored, and serves until `reviewrank run --name {name} --retrain`.")
    if actions := release.scan_table("problems").group_by("action").len().sort("action").collect().rows():
        print_message(f"  Problems in the input: {', '.join(f'{action} ({count:,})' for action, count in actions)}.")
    for warning in dict.fromkeys(outcome.warnings):
        print_message(f"  Note, {warning}")
    print_message("Next:")
    for item_id in release.scan_table("recommendations").select("item_id").head(1).collect().to_series():
        print_message(f"  reviewrank top {name} {'-- ' if item_id.startswith('-') else ''}{shlex.quote(item_id)}")
    if actions:
        print_message(f"  reviewrank export {name} problems -o problems.csv")
    print_message(f"  reviewrank export {name} report -o report.html\n  reviewrank ui")
