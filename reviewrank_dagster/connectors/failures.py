"""Turns a client library's exception into a message that holds no credential and no cell value."""

import re
from collections.abc import Callable

from reviewrank_dagster.errors import ReviewrankError, describe_error

EXTRA_BY_MODULE = {"psycopg": "postgres", "obstore": "s3"}
# A library's own text can quote a URL, a signed request or a row, so it is matched but never shown.
CAUSE_BY_PATTERN = {
    r"password authentication failed|no password supplied": "the server rejected the user name or password",
    r"role \".*\" does not exist": "the user does not exist",
    r"database \".*\" does not exist": "the database does not exist",
    r"pg_hba\.conf": "pg_hba.conf does not admit this host, user or database",
    r"too many clients|connection slots": "the server has no free connection",
    r"NoSuchBucket|ContainerNotFound": "the bucket does not exist",
    r"InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken": "the server rejected the credentials",
    r"AccessDenied|403 Forbidden|401 Unauthorized": "access was denied",
    r"incorrectly configured region|AuthorizationHeaderMalformed": "the bucket is in another region; set AWS_REGION",
    r"latest/api/token|computeMetadata|identity/oauth2": "no credentials were found in the environment",
    r"illegal character sequence|empty path segment": "an object key has an empty, '.' or '..' segment",
    r"connection refused|ConnectionRefused": "the server refused the connection",
    r"resolve host|translate host name|dns error": "the host name could not be resolved",
    r"certificate|\bSSL\b": "the TLS connection failed",
    r"closed the connection|terminating connection|connection is lost": "the connection was lost",
    r"timeout expired|timed out|TimedOut": "the server did not respond before the timeout",
    r"invalid .*(uri|connection option|percent-encoded|integer value)": "the URL is malformed; percent-encode it",
}
# SQLSTATE classes whose messages name only identifiers and limits: feature not supported, invalid transaction
# state, invalid schema, syntax or access rule, insufficient resources, object state, operator intervention.
QUOTABLE_SQLSTATE_CLASSES = ("0A", "25", "3F", "42", "53", "55", "57")


def call_connector[Result](label: str, function: Callable[[], Result]) -> Result:
    """Calls `function`. Any failure becomes a ReviewrankError that starts with `label`."""
    try:
        return function()
    except Exception as error:
        cause = describe_failure(error)
    # Raised outside the handler: Dagster stores an exception's context, even a suppressed one.
    raise ReviewrankError(f"{label}: {cause.removesuffix('.')}.")


def describe_failure(error: Exception) -> str:
    if isinstance(error, ReviewrankError) or (isinstance(error, OSError) and error.strerror):
        return describe_error(error)
    if isinstance(error, ModuleNotFoundError) and (extra := EXTRA_BY_MODULE.get(error.name or "")):
        return f"{error.name} is not installed. Install it with `pip install 'reviewrank[{extra}]'`"
    if sqlstate := getattr(error, "sqlstate", None):
        if sqlstate.startswith(QUOTABLE_SQLSTATE_CLASSES):
            return f"Postgres reported: {error.diag.message_primary}"  # type: ignore[attr-defined]
        return f"Postgres reported {type(error).__name__} (SQLSTATE {sqlstate}); its log has the details"
    causes = (cause for pattern, cause in CAUSE_BY_PATTERN.items() if re.search(pattern, str(error), re.IGNORECASE))
    return next(causes, f"the request failed with {type(error).__name__}; check the URL and the server")
