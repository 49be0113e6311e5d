"""Derives code versions from source files and library versions, without importing either."""

import hashlib
import re
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from reviewrank_dagster.core.database import PACKAGE_DIRECTORY, SQL_ROOT
from reviewrank_dagster.storage.files import compute_fingerprint

PACKAGE_IMPORT = re.compile(r"from reviewrank_dagster(?:\.| import )(\w+)")
LIBRARY_IMPORT = re.compile(r"^ *(?:from (\w+)[\w.]* import |import (\w+))|find_spec\(\"(\w+)", re.MULTILINE)
SQL_REFERENCE = re.compile(r"[\"'](\w+)/")
# These move results around, and do not decide them.
ORCHESTRATION_NAMES = {"defs", "storage", "dagster", "dagster_duckdb"}
# Looking an import name up in every installed distribution takes half a second, so the usual exceptions are listed.
DISTRIBUTION_NAMES = {"sklearn": "scikit-learn", "yaml": "pyyaml", "dateutil": "python-dateutil"}


def _list_files(path: Path) -> list[Path]:
    files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
    return sorted(file for file in files if "__pycache__" not in file.parts and not file.name.startswith("."))


@cache
def _read_sources(path: Path) -> tuple[str, str]:
    """The hash of the file or directory at `path`, and the Python source in it."""
    contents = {file: file.read_bytes() for file in _list_files(path)}
    digest = hashlib.sha256()
    for file, content in contents.items():
        digest.update(file.relative_to(path.parent).as_posix().encode() + b"\0" + content)
    return digest.hexdigest(), b"\n".join(text for file, text in contents.items() if file.suffix == ".py").decode()


@cache
def _find_references(path: Path) -> tuple[set[str], set[str], set[str]]:
    """The packages, the SQL directories and the libraries that the source at `path` names."""
    source = _read_sources(path)[1]
    libraries = {"".join(groups) for groups in LIBRARY_IMPORT.findall(source)} - sys.stdlib_module_names
    sql_directories = {name for name in set(SQL_REFERENCE.findall(source)) if (SQL_ROOT / name).is_dir()}
    return set(PACKAGE_IMPORT.findall(source)), sql_directories, libraries


@cache
def _get_library_version(import_name: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(DISTRIBUTION_NAMES.get(import_name, import_name))
    return None


def _resolve_path(name: str) -> Path:
    path = PACKAGE_DIRECTORY.joinpath(*name.split("."))
    return path if path.is_dir() else path.with_suffix(".py")


@cache
def get_code_version(*module_names: str) -> str:
    """A hash of the modules, each domain package that they import in turn, the SQL of those, and their libraries."""
    pending = {name.removeprefix("reviewrank_dagster.") for name in module_names}
    versions: dict[str, str | None] = {"python": "{}.{}".format(*sys.version_info)}
    while pending:
        name = pending.pop()
        versions[name] = _read_sources(path := _resolve_path(name))[0]
        packages, sql_directories, libraries = _find_references(path)
        pending |= packages - ORCHESTRATION_NAMES - set(versions)
        for directory in sql_directories:
            versions[f"sql/{directory}"] = _read_sources(SQL_ROOT / directory)[0]
        for library in libraries - ORCHESTRATION_NAMES - {"reviewrank_dagster"}:
            versions[f"library/{library}"] = _get_library_version(library)
    return compute_fingerprint(versions)[:12]


def get_product_version() -> str:
    """Changes with the code version of any asset."""
    return get_code_version("defs", "storage")
