"""One exception for each of the server's error codes."""


class Error(Exception):
    """A refusal or failure. A code that this release does not know raises this class itself."""

    code = ""


class BadRequest(Error):
    """The request is malformed, or out of range."""

    code = "bad_request"


class Unauthorized(Error):
    """The token is missing, wrong or revoked."""

    code = "unauthorized"


class Forbidden(Error):
    """The token is read-only, or belongs to another namespace."""

    code = "forbidden"


class NotFound(Error):
    """There is no such thing, or it did not appear within the wait."""

    code = "not_found"


class Conflict(Error):
    """The request disagrees with what exists."""

    code = "conflict"


class Exhausted(Error):
    """No ID is left. Nothing changed."""

    code = "exhausted"


class Fenced(Error):
    """This incarnation of the member, this lease or this grant of a lock is over: stop its work."""

    code = "fenced"


class PreconditionFailed(Error):
    """The key is not as the write required."""

    code = "precondition_failed"


class TooLarge(Error):
    """The request is past a limit, which the message names."""

    code = "too_large"


class NoSpace(Error):
    """The disk, the cluster's quota or the namespace's is full. Nothing changed."""

    code = "no_space"


class Unavailable(Error):
    """No server served the call in time. Nothing changed."""

    code = "unavailable"


class OutcomeUnknown(Error):
    """No server confirmed the write in time. It may have been applied."""

    code = "outcome_unknown"
