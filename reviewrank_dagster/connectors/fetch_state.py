"""What earlier fetches saw. It holds no credential and no review."""

from pydantic import BaseModel


class QueryState(BaseModel):
    checksum: str
    # The lowest cursor value of the rows that are compared by content.
    recent_cursor: str | None = None


class FetchedQuery(BaseModel):
    # A fingerprint of the source's settings.
    settings: str
    state: QueryState
    # The name of the file with the hashes of the query's rows.
    hashes_file: str
    # The SHA-256 of the last snapshot and of each delta since.
    file_hashes: list[str]


class FetchedObject(BaseModel):
    etag: str
    file_hash: str


class FetchState(BaseModel):
    """Both mappings are keyed by the source's name in the input log."""

    queries: dict[str, FetchedQuery] = {}
    objects: dict[str, FetchedObject] = {}
