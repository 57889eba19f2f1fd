"""Sizes and durations as people write them."""

from contextlib import suppress

import humanfriendly
import psutil

from rebuy.support.errors import InputError

GB = 1 << 30


def parse_memory(given: str | float | None) -> int:
    """Bytes, from `4GB`, `800M` or a number of gigabytes; by default the machine's."""
    if given is None:
        return int(psutil.virtual_memory().total)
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
