"""Random access to rows that do not fit in memory."""

import json
import os
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from reviewrank_dagster.storage.export import encode_json_lines


class RowStore:
    """Rows as JSON lines in an unnamed temporary file, which the system deletes with the object or the process.

    Parquet cannot do this: reading one row decompresses the text of a whole row group. Thread-safe.
    """

    def __init__(self, batches: Iterable[pl.DataFrame], temp_directory: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=temp_directory)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        offsets = [np.zeros(1, np.int64)]
        for batch in batches:
            lines = encode_json_lines(batch)
            offsets.append(np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n")) + self._file.tell() + 1)
            self._file.write(lines)
        self._file.flush()
        self._offsets = np.concatenate(offsets)

    def read_rows(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        ranges = (self._offsets[index : index + 2].tolist() for index in indices)
        return [json.loads(os.pread(self._file.fileno(), end - start, start)) for start, end in ranges]
