"""The paths, locks and temporary directories of the data directory."""

import re
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from reviewrank_dagster.core.environment import get_environment
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.files import (
    acquire_lock,
    read_json,
    rename_durably,
    sync_while_writing,
    write_atomically,
    write_json,
)
from reviewrank_dagster.storage.manifest import write_manifest

FORMAT_VERSION = 2
STRAY_FILE_MESSAGE = "raw/{} is not used: move it into a dataset's directory, raw/NAME/."
DATASET_NAME = re.compile(r"\w[\w .()-]{0,79}")
# The (dataset, thread) pairs that hold an exclusive run lock in this process.
_run_lock_holders: set[tuple[Dataset, int]] = set()


@dataclass(frozen=True)
class DataDirectory:
    root: Path

    @classmethod
    def locate(cls, root: str | Path | None = None) -> DataDirectory:
        data_directory = cls(Path(root or get_environment().data).expanduser().resolve())
        if (version := data_directory.read_format_version()) > FORMAT_VERSION:
            raise ReviewrankError(
                f"{data_directory.root} is in stored format {version}, and this reviewrank reads up to "
                f"{FORMAT_VERSION}. Upgrade reviewrank."
            )
        return data_directory

    def read_format_version(self) -> int:
        return read_json(self.root / "format.json", {}).get("version", 1)

    def prepare(self) -> None:
        """Creates the directory. `migrations.upgrade_data_directory` also brings an older one to FORMAT_VERSION."""
        (self.root / "raw").mkdir(parents=True, exist_ok=True)

    def list_dataset_names(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("raw/[!.]*") if path.is_dir())

    def list_stray_files(self) -> list[str]:
        """The files directly in raw/, which belong to no dataset."""
        return sorted(path.name for path in self.root.glob("raw/[!.]*") if path.is_file())

    def get_dataset(self, name: str) -> Dataset:
        if not DATASET_NAME.fullmatch(name):
            raise ReviewrankError(f"{name!r} cannot name a dataset: use up to 80 letters, digits, spaces and - _ . ( )")
        return Dataset(self, name)

    def get_existing_dataset(self, name: str) -> Dataset:
        dataset = self.get_dataset(name)
        if not (dataset.raw.is_dir() or dataset.published.is_dir()):
            names = ", ".join(self.list_dataset_names()) or "none yet; add one with `reviewrank run PATH --name NAME`"
            raise ReviewrankError(f"{self.root} has no dataset {name!r}. Datasets: {names}.")
        return dataset

    def acquire_lock(self, name: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[bool]:
        return acquire_lock(self.root / "locks" / name, shared=shared, wait=wait)

    @contextmanager
    def create_temp_directory(self) -> Iterator[Path]:
        """On the same file system, so that its contents can be renamed into the data directory."""
        path = self.root / "tmp" / uuid.uuid4().hex
        lock_path = path.with_suffix(".lock")
        with ExitStack() as stack:
            with self.acquire_lock("sweep", shared=True):
                stack.enter_context(acquire_lock(lock_path))
            stack.callback(lock_path.unlink, missing_ok=True)
            stack.callback(shutil.rmtree, path, ignore_errors=True)
            path.mkdir()
            yield path

    def remove_orphaned_temp_directories(self) -> None:
        """Removes the temporary directories of processes that were killed."""
        with self.acquire_lock("sweep"):
            for lock_path in list(self.root.glob("tmp/*.lock")):
                with acquire_lock(lock_path, wait=False) as is_orphaned:
                    if is_orphaned:
                        shutil.rmtree(lock_path.with_suffix(""), ignore_errors=True)
                        lock_path.unlink(missing_ok=True)

    @contextmanager
    def write_atomically(self, path: Path) -> Iterator[Path]:
        with self.create_temp_directory() as temp_directory, write_atomically(path, temp_directory) as temp_path:
            yield temp_path

    @contextmanager
    def write_directory_atomically(self, path: Path) -> Iterator[Path]:
        """Yields an empty directory. On success it gets a manifest and replaces `path`."""
        with self.create_temp_directory() as temp_directory:
            (output_directory := temp_directory / "output").mkdir()
            with sync_while_writing(output_directory):
                yield output_directory
            write_manifest(output_directory)
            if path.exists():
                path.rename(temp_directory / "replaced")
            rename_durably(output_directory, path)

    def save_json(self, path: Path, value: object) -> None:
        with self.write_atomically(path) as temp_path:
            write_json(temp_path, value)

    def delete_directory(self, path: Path) -> None:
        """Renames the directory before deleting it, so that no reader sees part of it."""
        with self.create_temp_directory() as temp_directory:
            path.rename(temp_directory / "deleted")


@dataclass(frozen=True)
class Dataset:
    data_directory: DataDirectory
    name: str

    @property
    def raw(self) -> Path:
        return self.data_directory.root / "raw" / self.name

    @property
    def cache(self) -> Path:
        return self.data_directory.root / "cache" / self.name

    @property
    def models(self) -> Path:
        return self.data_directory.root / "models" / self.name

    @property
    def published(self) -> Path:
        return self.data_directory.root / "published" / self.name

    def acquire_lock(self, name: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[bool]:
        return self.data_directory.acquire_lock(f"datasets/{self.name}/{name}", shared=shared, wait=wait)

    @contextmanager
    def acquire_run_lock(self, *, shared: bool = False) -> Iterator[None]:
        """Exclusive to change the dataset, shared to read its artifacts. The exclusive holder may acquire it again."""
        holder = (self, threading.get_ident())
        with ExitStack() as stack:
            if holder not in _run_lock_holders:
                # flock prefers readers. The queue lock stops new ones while a writer waits.
                with self.acquire_lock("run-queue"):
                    stack.enter_context(self.acquire_lock("run", shared=shared))
                if not shared:
                    _run_lock_holders.add(holder)
                    stack.callback(_run_lock_holders.remove, holder)
            yield
