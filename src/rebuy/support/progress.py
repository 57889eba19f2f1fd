"""Messages and progress bars. The library only logs; the command line turns the bars on."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

logger = logging.getLogger("rebuy")
# Native libraries can swallow a KeyboardInterrupt, so the command line also notes it here, and each step checks.
interrupted = threading.Event()
_displays: list["Progress"] = []


def stop_if_interrupted() -> None:
    if interrupted.is_set():
        raise KeyboardInterrupt


@contextmanager
def showing(display: "Progress") -> Iterator[None]:
    _displays.append(display)
    try:
        with display:
            yield
    finally:
        _displays.pop()


def track(steps: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate over `steps`, with a bar if bars are on."""
    if not _displays:
        yield from steps
        return
    display = _displays[-1]
    task = display.add_task(description, total=len(steps) if isinstance(steps, Sized) else total)
    try:
        for step in steps:
            stop_if_interrupted()
            yield step
            display.advance(task)
    finally:
        display.remove_task(task)
