"""Messages, progress bars and errors on stderr."""

import errno
import io
import logging
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from rebuy.support.errors import InputError
from rebuy.support.progress import interrupted, logger, showing

_WHOLE = "Earlier results are unchanged."


def printable(text: str) -> str:
    """A user's file may hold escape sequences, which must not reach the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else "?" for c in text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def fail(message: str, status: int = 2) -> NoReturn:
    say(f"Error: {message}")
    raise typer.Exit(status)


def _interrupt(*_: object) -> NoReturn:
    interrupted.set()
    raise KeyboardInterrupt


def _unless_interrupt(error: "sys.UnraisableHookArgs") -> None:
    """An interrupt that lands in a native library's callback is no fault to print: the next step honours it."""
    if error.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(error)


def _stop() -> NoReturn:
    say(f"Interrupted. {_WHOLE}")
    raise typer.Exit(130) from None


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


@contextmanager
def terminal() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it may lack the letters of a log
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    handler = _Handler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):  # so that a kill also cleans up
            signal.signal(number, _interrupt)
        sys.unraisablehook = _unless_interrupt
    try:
        with showing(bars):
            yield
    except InputError as error:
        fail(error.with_flags)
    except KeyboardInterrupt:
        _stop()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError:
        fail(f"Out of memory. {_WHOLE} Set --memory, choose fewer --families, or use --engine spark.")
    except Exception as error:
        if interrupted.is_set():  # a native library has turned the interrupt into an error of its own
            _stop()
        # Polars reports a full disk under several types, so the words are what tells; its Parquet writer has its own.
        signs = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "thrift: transport error")
        if any(sign in str(error) for sign in signs):
            fail(
                f"The disk is full. {_WHOLE} Free some space under --out or in {tempfile.gettempdir()} (set by TMPDIR)."
            )
        if isinstance(error, OSError):
            fail(f"{error}. {_WHOLE} Check the path and its permissions.")
        raise
    finally:
        logger.removeHandler(handler)
        interrupted.clear()
