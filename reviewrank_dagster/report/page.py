"""Renders self-contained HTML pages. Every value is escaped, and a page may load nothing from elsewhere."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

TEMPLATES = Path(__file__).parent / "templates"


@cache
def get_template_environment(directory: Path = TEMPLATES) -> jinja2.Environment:
    """Finds templates in `directory`, and then the shared ones such as base.html."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([directory, TEMPLATES]),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    environment.filters["count_of"] = lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}"
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment


def render_page(template: Path, scripts: Sequence[Path] = (), **values: object) -> str:
    """`template` extends base.html. `scripts` are concatenated, and are the only code that the page may run."""
    code = "".join(script.read_text(encoding="utf-8") for script in scripts)
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    page = get_template_environment(template.parent).get_template(template.name)
    return page.render(script=Markup(code), script_source=f"'sha256-{digest}'" if code else "'none'", **values)
