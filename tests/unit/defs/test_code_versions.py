"""Code versions follow real edits to a copy of the source."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from reviewrank_dagster.core.database import PACKAGE_DIRECTORY, SQL_ROOT

MODULES = ("ingestion", "partitioning", "features", "training", "serving", "reporting", "study")
SCRIPT = f"""import json
from reviewrank_dagster.defs.code_versions import get_code_version, get_product_version
versions = {{name: get_code_version("defs." + name) for name in {MODULES}}}
print(json.dumps(versions | {{"product": get_product_version()}}))"""


def read_versions(root):
    environment = {**os.environ, "PYTHONPATH": str(root)}
    return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=root, env=environment))


@pytest.fixture(scope="module")
def source_copy(tmp_path_factory):
    root = tmp_path_factory.mktemp("source")
    shutil.copytree(PACKAGE_DIRECTORY, root / "reviewrank_dagster")
    shutil.copytree(SQL_ROOT, root / "sql")
    return root


def list_changed_versions(root, edit):
    before = read_versions(root)
    edit()
    return {name for name, version in read_versions(root).items() if version != before[name]}


@pytest.mark.parametrize(
    ("pattern", "changed", "unchanged"),
    [
        ("reviewrank_dagster/core/database.py", MODULES, ()),
        ("reviewrank_dagster/ranking/scores.py", ("serving", "reporting"), ("ingestion", "features")),
        ("reviewrank_dagster/sources/layouts/yelp.py", ("ingestion",), ("features", "partitioning")),
        ("reviewrank_dagster/report/templates/report.html", ("reporting",), ("training", "serving")),
        ("sql/macros/*.sql", ("ingestion",), ("features",)),
        ("sql/features/votes.sql", ("features", "training"), ("ingestion",)),
        ("sql/marts/partitions.sql", ("partitioning",), ("ingestion",)),
        ("sql/study/*.sql", ("study",), ("training",)),
    ],
)
def test_an_edit_changes_the_versions_of_the_assets_that_it_affects(source_copy, pattern, changed, unchanged):
    path = min(source_copy.glob(pattern))
    actual = list_changed_versions(source_copy, lambda: path.write_text(path.read_text() + "\n"))
    assert actual >= {*changed, "product"} and not actual & set(unchanged)


def test_another_library_version_changes_the_versions_of_the_assets_that_use_it(source_copy):
    def install_lightgbm():
        (directory := source_copy / "lightgbm-99.dist-info").mkdir()
        (directory / "METADATA").write_text("Metadata-Version: 2.1\nName: lightgbm\nVersion: 99\n")

    actual = list_changed_versions(source_copy, install_lightgbm)
    assert actual >= {"training", "serving"} and "ingestion" not in actual
