"""The `reviewrank` command. Each command imports what it needs only when it runs, so that the quick ones start fast."""

import sys

import click

from reviewrank_dagster.cli.compact import compact
from reviewrank_dagster.cli.console import print_message
from reviewrank_dagster.cli.erase import erase
from reviewrank_dagster.cli.export import export
from reviewrank_dagster.cli.inspect import inspect
from reviewrank_dagster.cli.models import models, restore, score
from reviewrank_dagster.cli.run import run
from reviewrank_dagster.cli.serve import serve
from reviewrank_dagster.cli.study import study
from reviewrank_dagster.cli.top import top
from reviewrank_dagster.cli.ui import ui, worker
from reviewrank_dagster.core.environment import is_debug
from reviewrank_dagster.core.resource_limits import tune_interpreter
from reviewrank_dagster.errors import format_for_terminal


@click.group(
    commands=[run, ui, inspect, top, score, export, erase, compact, study, models, restore, serve, worker],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="reviewrank")
def commands() -> None:
    """Find each item's most helpful favourable and critical reviews.

    Everything is kept in one data directory: $REVIEWRANK_DATA, else ./data.

    \b
    Example:
      reviewrank run reviews.csv --name shop
      reviewrank top shop "camp chair"
    """


def main() -> None:
    tune_interpreter()
    try:
        commands(prog_name="reviewrank")
    except Exception as error:
        if is_debug():
            raise
        print_message(f"reviewrank: {format_for_terminal(error)}", error=True)
        sys.exit(1)
