import re
import shlex
from pathlib import Path

import duckdb
import polars as pl
import pytest
from conftest import run_cli
from support import read_published_table

from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.core.table_files import scan_whole_table
from reviewrank_dagster.defs import features
from reviewrank_dagster.defs.step import Build
from reviewrank_dagster.features.catalog import FEATURES
from reviewrank_dagster.storage.artifact_cache import Artifact

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def find_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def test_the_demo_and_the_examples_work_from_an_empty_folder(tmp_path, monkeypatch, capsys, sample_reviews):
    monkeypatch.chdir(tmp_path)
    sample_reviews.head(30).write_csv("reviews.csv")
    Path("today.csv").write_text("item_id,stars,text\nplace-0,2,The lift was broken all week.\n")
    script = [
        (ROOT / "Makefile").read_text(),
        *find_code_blocks("README.md", "sh"),
        *find_code_blocks("docs/ranking.md", "sh"),
    ]
    for command in re.findall(r"^(?:\t\$\(BIN\)/)?reviewrank (?!ui)(.+)", "\n".join(script), re.M):
        run_cli(tmp_path / "data", *shlex.split(command, comments=True))
    assert all(Path(output).stat().st_size for output in ("report.html", "picks.csv", "scores.csv"))

    for example in find_code_blocks("docs/ranking.md", "python") + find_code_blocks("docs/operations.md", "python"):
        exec(example, {})
    printed = capsys.readouterr().out
    assert "synthetic-sample v1" in printed and "favourable" in printed


def test_the_example_asset_reads_the_text_of_the_reviews(shop, tmp_path):
    (example,) = find_code_blocks("docs/development.md", "python")
    namespace = vars(features) | {"scan_whole_table": scan_whole_table, "__name__": features.__name__}
    exec(example, namespace)
    reviews = Artifact(shop.published / "current", "reviews")
    namespace["write_lengths"](Build(tmp_path, {"reviews": reviews}, None, tmp_path, duckdb.connect), 10)
    expected = read_published_table(shop, "reviews").select("review_id", length=pl.col("text").str.len_chars())
    assert pl.read_parquet(tmp_path / "lengths.parquet").equals(expected.head(10))


def test_the_features_page_maps_every_column_to_its_ids_in_the_papers():
    lines = [line for line in (ROOT / "docs/features.md").read_text("utf-8").splitlines() if line.startswith("| `")]
    listed = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]
    assert listed == [[f.name, f.label, f.omahony or "", ", ".join(f.ghenai)] for f in FEATURES]


def test_every_setting_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in Settings.model_fields if name not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
