"""Sizes and durations as people write them."""

from contextlib import suppress
from pathlib import Path

import humanfriendly
import psutil

from rebuy.support.errors import InputError

GB = 1 << 30
# In versions 2 and 1 of Linux's control groups. psutil sees only the host.
CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def parse_memory(given: str | float | None) -> int:
    """Bytes, from `4GB`, `800M` or a number of gigabytes; by default the machine's or its container's."""
    if given is None:
        limits = (path.read_text().strip() for path in CONTAINER_LIMITS if path.exists())
        return min([int(psutil.virtual_memory().total), *(int(limit) for limit in limits if limit.isdigit())])
    text = str(given).strip()
    with suppress(humanfriendly.InvalidSize):
        if size := humanfriendly.parse_size(text + "GB" * text[-1:].isdigit(), binary=True):
            return int(size)
    raise InputError(f"--memory is {given}. Write it as 4GB.")


def parse_duration(given: str | float) -> float:
    """Seconds, from `90s`, `20m`, `4h` or a number of seconds."""
    with suppress(humanfriendly.InvalidTimespan):
        if seconds := humanfriendly.parse_timespan(str(given)):
            return float(seconds)
    raise InputError(f"--time-limit is {given}. Write it as 90s, 20m or 4h.")
