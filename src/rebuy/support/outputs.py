"""Writing results so that a failure at any point leaves the earlier ones whole.

Work goes into a staging folder. Renaming that to `READY` is the commit; its entries are then moved into place,
and if the process dies among those moves, whoever next opens the folder finishes them.
"""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rebuy.support.errors import InputError
from rebuy.support.progress import stop_if_interrupted

STAGING, READY, LOCK = ".rebuy-staging", ".rebuy-ready", ".rebuy-lock"
_OUTDATED = ".outdated.json"


@contextmanager
def updating(folder: Path, outdated: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty folder whose entries replace their namesakes in `folder` on success.

    `outdated` names entries to remove then, unless they were written anew. Other files are left alone. Naming a
    result there also means that, if it is open elsewhere, the work is refused before it starts.
    """
    is_new = not folder.exists()
    try:
        with _locked(folder, LOCK), _staged(folder, "", outdated) as staging:
            yield staging
    except BaseException:
        with suppress(OSError):
            if is_new and [entry.name for entry in folder.iterdir()] in ([], [LOCK]):
                shutil.rmtree(folder)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a folder, which replaces `path` on success."""
    path = path.resolve()
    tag = f"-{path.name}"
    with _locked(path.parent, LOCK + tag), _staged(path.parent, tag, ()) as staging:
        yield staging / path.name


def recover(path: Path) -> None:
    """Finish any commit to `path`, or to the folder that holds it, that was cut short."""
    path = path.resolve()
    for folder, tag in ((path, ""), (path.parent, ""), (path.parent, f"-{path.name}")):
        if (folder / (READY + tag)).is_dir():
            with _locked(folder, LOCK + tag, wait=10):
                _move_into_place(folder / (READY + tag))


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n", encoding="utf-8")


@contextmanager
def _locked(folder: Path, name: str, wait: float = 0) -> Iterator[None]:
    lock = FileLock(folder / name, timeout=wait)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
        inode = (folder / name).stat().st_ino
        lock.acquire()
        if not (folder / name).exists() or (folder / name).stat().st_ino != inode:  # its holder just removed it
            lock.release()
            raise Timeout(name)
    except Timeout:
        raise InputError(f"Another rebuy is writing to {folder}. Wait for it, or choose another --out.") from None
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot write to the folder {folder}: {cause}. Choose another --out.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / name).unlink()
        lock.release()


@contextmanager
def _staged(folder: Path, tag: str, outdated: Collection[str]) -> Iterator[Path]:
    staging, ready = folder / (STAGING + tag), folder / (READY + tag)
    _move_into_place(ready)
    _require_closed(folder, outdated)
    _remove(staging)
    staging.mkdir()
    try:
        yield staging
        stop_if_interrupted()
        _require_closed(folder, [*outdated, *(entry.name for entry in staging.iterdir())])
        write_json(staging / _OUTDATED, [name for name in outdated if not (staging / name).exists()])
        staging.rename(ready)
    finally:
        _remove(staging)
        _move_into_place(ready)


def _require_closed(folder: Path, names: Iterable[str]) -> None:
    """Windows refuses to move a file that Excel has open, even onto itself. Elsewhere that move does nothing."""
    for path in filter(Path.is_file, (folder / name for name in names)):
        try:
            path.replace(path)
        except PermissionError:
            raise InputError(
                f"{path} cannot be replaced: it is open in another program, or protected. Nothing was changed. Close "
                "it, and run this command again."
            ) from None


def _move_into_place(ready: Path) -> None:
    try:
        if ready.is_dir():
            _move_entries(ready)
    except PermissionError as error:
        raise InputError(
            f"The new results are only partly in place: {error.filename2 or error.filename} is open in another "
            f"program, or protected. Close it; the next command on {ready.parent} moves the rest from {ready.name}."
        ) from None


def _move_entries(ready: Path) -> None:
    if (ready / _OUTDATED).exists():
        for name in json.loads((ready / _OUTDATED).read_text(encoding="utf-8")):
            _remove(ready.parent / Path(name).name)
        (ready / _OUTDATED).unlink()
    for entry in sorted(ready.iterdir()):
        target = ready.parent / entry.name
        if entry.is_dir() or target.is_dir():
            _remove(target)
        entry.replace(target)
    ready.rmdir()


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
