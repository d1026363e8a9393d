"""Resource limits that hold on every platform."""

import resource

OPEN_FILES_LIMIT = 256
WRITTEN_FILE_LIMIT = 1 << 30


def apply_limits() -> None:
    lower_limit(resource.RLIMIT_CORE, 0)
    lower_limit(resource.RLIMIT_NOFILE, OPEN_FILES_LIMIT)
    lower_limit(resource.RLIMIT_FSIZE, WRITTEN_FILE_LIMIT)


def lower_limit(which: int, value: int) -> None:
    """Set the soft and the hard limit, keeping a hard limit that is already lower."""
    _, hard = resource.getrlimit(which)
    if hard != resource.RLIM_INFINITY:
        value = min(value, hard)
    resource.setrlimit(which, (value, value))
