import json

import polars as pl
import pytest
from click.testing import CliRunner
from report_support import build_reviews
from support import read_published_table, update_dataset, write_dataset

from reviewrank_dagster.cli.main import commands
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.report.lookup import find_item

ITEMS = pl.LazyFrame(
    [("7", "Café Zoë", "Paris"), ("8", "Route 7 (Diner)", "Reno"), ("9", "Café Zoë Two", "Reno"), ("B0X", None, None)],
    ["item_id", "item_name", "city"],
    orient="row",
)


@pytest.mark.parametrize(
    ("query", "expected"), [("7", "7"), ("cafe ZOE", "7"), ("(din", "8"), ("zoe reno", "9"), ("b0x", "B0X")]
)
def test_an_item_is_found_by_id_or_part_of_its_name(query, expected):
    assert find_item(ITEMS, query, "shop")["item_id"] == expected


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("caf", r"matches 2 items(.|\n)*7  Café Zoë(.|\n)*9  Café Zoë Two"),
        ("roote", r"Did you mean:\n  8  Route 7"),
        ("qqqq", "Its items include"),
        ("", "matches 4 items"),
    ],
)
def test_anything_else_lists_what_may_be_meant(query, message):
    with pytest.raises(ReviewrankError, match=message):
        find_item(ITEMS, query, "shop")


def test_picks_are_side_by_side_and_stay_text(data_directory, cli):
    texts = [
        "Folds [red]flat[/red] :smile: \x1b[2J\x9b1m and is light 軽い.",
        "One leg bent within a week.",
        "Dry inside.",
    ]
    update_dataset(
        write_dataset(
            data_directory, build_reviews(text=texts, item_name=["Chair \x1b]0;x\x07", "Chair \x1b]0;x\x07", "Tent"])
        )
    )
    printed = cli("top", "shop", "CHAI", COLUMNS="160").stdout
    assert any("[red]flat[/red] :smile:" in line and "One leg bent" in line for line in printed.splitlines())
    assert not set(printed) & set("\x1b\x9b\x07")
    assert "light ??" in cli("top", "shop", "chair", COLUMNS="200", PYTHONIOENCODING="latin-1").stdout
    narrow = cli("top", "shop", "chair", COLUMNS="50").stdout
    assert narrow.index("Folds") < narrow.index("Critical") < narrow.index("One leg")


def test_json_has_the_published_picks_and_topics(published_sample):
    arguments = ["top", published_sample.name, "place-3", "-n", "1"]
    runner = CliRunner(env={"REVIEWRANK_DATA": str(published_sample.data_directory.root), "COLUMNS": "200"})
    document = json.loads(runner.invoke(commands, [*arguments, "--json"]).stdout)
    picks = read_published_table(published_sample, "recommendations").filter(item_id="place-3", rank=1)
    assert [pick["review_id"] for pick in document["recommendations"]] == picks["review_id"].to_list()
    assert all(pick["text"] for pick in document["recommendations"])
    assert document["topics"] == read_published_table(published_sample, "topics").filter(item_id="place-3").to_dicts()
    assert f"Topics: {document['topics'][0]['topic']} (" in runner.invoke(commands, arguments).stdout


@pytest.mark.parametrize("command", [None, *commands.commands])
def test_every_commands_help_has_an_example(command):
    help_text = CliRunner().invoke(commands, [*filter(None, [command]), "--help"]).output
    assert f"reviewrank {command or ''}" in help_text.split("Example")[1]
