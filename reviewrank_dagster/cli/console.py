"""Writes to the terminal. Users' text is never read as markup, and never carries control codes."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

# Control codes other than a line break, and the marks that reorder text.
UNSAFE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def strip_control_characters(text: object) -> str:
    return UNSAFE.sub(" ", str(text).replace("\r\n", "\n"))


def print_message(text: str = "", *, error: bool = False) -> None:
    click.echo(strip_control_characters(text), err=error)


@contextmanager
def show_progress() -> Iterator[None]:
    """A line per finished stage, and on a terminal a spinner for the current one."""
    from rich.console import Console
    from rich.text import Text

    # Off a terminal, standard error is kept for the one message of a failure.
    console = Console(file=sys.stdout, markup=False, highlight=False)
    with console.status(Text("Starting")) as status:

        class Handler(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                line = strip_control_characters(record.getMessage())
                if (seconds := getattr(record, "seconds", None)) is None:
                    status.update(Text(line))
                else:
                    console.print(f"  {line:<62}{seconds:6.1f} s", soft_wrap=True)

        logger, handler = logging.getLogger("reviewrank.progress"), Handler()
        logger.setLevel(logging.INFO)
        logger.propagate = False
        logger.addHandler(handler)
        try:
            yield
        finally:
            logger.removeHandler(handler)
