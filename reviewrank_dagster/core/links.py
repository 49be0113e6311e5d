"""Shares finished files between directories. They are immutable, so a hard link is equivalent to a copy."""

import os
import shutil
from pathlib import Path


def link_file(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def link_directory(source: Path, target: Path) -> None:
    shutil.copytree(source, target, copy_function=lambda old, new: link_file(Path(old), Path(new)), dirs_exist_ok=True)
