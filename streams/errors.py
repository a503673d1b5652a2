"""The two kinds of failure that stop processing: transient and fatal."""


class DependencyUnavailableError(ConnectionError):
    """Kafka, Redis or the disk failed, and a retry may succeed. The message has no secret."""


class AccessDeniedError(DependencyUnavailableError):
    """An ACL denies one resource. The dependency itself is up, so other calls may succeed."""


class FatalStateError(ValueError):
    """Continuing would lose or corrupt data. The message gives the cause and the remedy."""
