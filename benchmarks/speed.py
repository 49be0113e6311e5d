"""Times reviewrank stage by stage, beside its peers."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import inputs
import polars as pl
import psutil
import script

from reviewrank_dagster.features.text import TextMeasurer

STAGE_LINE = re.compile(r"  (.+?) +([\d.]+) s")
REVIEWRANK = (sys.executable, "-m", "reviewrank_dagster")


@dataclass
class Cost:
    label: str
    seconds: float
    peak_bytes: int

    def show(self, note: str = "") -> None:
        memory = f"{self.peak_bytes / 1e9:.2f} GB" if self.peak_bytes else ""
        print(f"{self.label:<42}{self.seconds:8.1f} s{memory:>10}  {note}", flush=True)


def measure_command(label: str, *command: object) -> tuple[Cost, list[Cost]]:
    """The whole process tree's cost, and that of each stage that it reports."""
    started, samples, stages = time.perf_counter(), [0], []
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)

    def watch() -> None:
        while process.returncode is None:
            with suppress(psutil.Error):
                samples.append(sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
            time.sleep(0.1)

    threading.Thread(target=watch, daemon=True).start()
    since = 0
    for line in process.stdout:
        if stage := STAGE_LINE.match(line):
            stages.append(Cost(f"  {stage[1]}", float(stage[2]), max(samples[since:])))
            since = len(samples) - 1
    if process.wait():
        raise SystemExit(f"{label} failed")
    return Cost(label, time.perf_counter() - started, max(samples)), stages


def measure_texts_per_second(texts: pl.Series, measure: Callable[[pl.Series], object]) -> float:
    measure(pl.Series(["Dictionaries load before the clock starts."]))
    started = time.perf_counter()
    measure(texts)
    return len(texts) / (time.perf_counter() - started)


def compare_text_speed(texts: pl.Series) -> None:
    import textstat
    import textstat_rs

    own = measure_texts_per_second(
        texts, lambda t: TextMeasurer().measure_reviews(t.to_frame("text").with_columns(title=pl.lit("")))
    )
    print(f"\nText features alone: {own:,.0f} reviews a second")
    for library in (textstat_rs, textstat):
        try:
            peer = measure_texts_per_second(
                texts.gather_every(10),
                lambda t, library=library: [script.measure(x, library, script.SCORES) for x in t],
            )
            print(f"  {own / peer:.1f} times {library.__name__}'s loop over the five readability scores")
        except LookupError:
            print(f"  {library.__name__} could not download its dictionary")


def measure_runs(source: pl.DataFrame, size: int, shape: str, with_script: bool, temp_directory: Path) -> None:
    reviews = inputs.write(source, 0, size, shape, temp_directory / "reviews.jsonl")
    more = inputs.write(source, size, size + max(1, size // 100), shape, temp_directory / "more.jsonl")
    print(f"{size:,} reviews, {reviews.stat().st_size / 1e9:.2f} GB of JSON lines, {os.cpu_count()} cores\n")
    cold, stages = measure_command("run, cold", *REVIEWRANK, "run", reviews, "--name", "timed")
    for cost in (cold, *stages):
        cost.show()
    if with_script:
        peer, _ = measure_command(
            "pandas, textstat-rs and LightGBM", sys.executable, script.__file__, reviews, temp_directory / "picks"
        )
        peer.show(f"{peer.seconds / cold.seconds:.2f} times the cold run")
    commands = {
        "run, nothing changed": ("run",),
        "score, 1% new reviews": ("score", "timed", more, "-o", temp_directory / "scores.parquet"),
        "run, after 1% more reviews": ("run", more, "--name", "timed"),
        "top": ("top", "timed", pl.read_ndjson(more, n_rows=1)["item_id"].item()),
        "export scores": ("export", "timed", "scores", "-o", temp_directory / "scores.parquet"),
        "inspect the 1%": ("inspect", more),
    }
    for label, arguments in commands.items():
        cost, _ = measure_command(label, *REVIEWRANK, *arguments)
        cost.show(f"{cost.seconds / cold.seconds:.0%} of the cold run")


@click.command()
@click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--reviews", type=click.IntRange(1), default=100_000, show_default=True)
@click.option("--shape", type=click.Choice(inputs.SHAPES), default="even", show_default=True)
@click.option("--peers/--no-peers", default=True, help="The script needs about 3.5 GB per million reviews.")
def main(path: Path | None, reviews: int, shape: str, peers: bool) -> None:
    """Time reviewrank on generated reviews, or on those at PATH, repeated or cut to --reviews."""
    with tempfile.TemporaryDirectory() as name:
        temp_directory = Path(name)
        os.environ["REVIEWRANK_DATA"] = str(temp_directory / "data")
        if path:
            measure_command("Reading PATH", *REVIEWRANK, "inspect", path, "-o", temp_directory / "source.parquet")
        source = (
            pl.read_parquet(temp_directory / "source.parquet").drop_nulls("text") if path else inputs.generate_reviews()
        )
        measure_runs(source, reviews, shape, peers, temp_directory)
        if peers:
            compare_text_speed(source["text"].head(100_000))


if __name__ == "__main__":
    main()
