"""Finding the files that a path stands for: itself, a folder's contents, or what an archive holds."""

import gzip
import io
import re
import tempfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from rebuy.reading import limits
from rebuy.reading.parts import MANAGED, refuse_managed
from rebuy.support.errors import InputError, listing

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx", ".xls", ".jsonl", ".ndjson", ".json")
_PACKED_SUFFIXES = (".gz", ".zip")
_ARCHIVE_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


_MOST_OPEN = 32


@dataclass
class InputFile:
    """A named run of bytes, opened and unpacked on first use."""

    name: str
    _open: Callable[[], IO[bytes]]
    _opened: deque["InputFile"]
    """The files that are open, the oldest first."""

    @cached_property
    def _stream(self) -> IO[bytes]:
        if len(self._opened) >= _MOST_OPEN:
            self._opened.popleft().close()
        self._opened.append(self)
        stream = self._open()
        is_gzip = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        if not is_gzip:
            return stream
        with stream:
            packed_size = _size(stream)
            return _unpack(self.name, lambda: cast(IO[bytes], gzip.GzipFile(fileobj=stream)), packed_size)

    @property
    def size(self) -> int:
        return _size(self._stream)

    def rewound(self) -> IO[bytes]:
        self._stream.seek(0)
        return self._stream

    def close(self) -> None:
        if stream := self.__dict__.pop("_stream", None):
            stream.close()


@dataclass
class Files:
    """Finds files, keeps only a few open at a time, and closes them all on leaving its context."""

    unused: list[str] = field(default_factory=list)
    """Files and sheets that were passed over."""
    _opened: deque[InputFile] = field(default_factory=deque)

    def __enter__(self) -> "Files":
        return self

    def __exit__(self, *_: object) -> None:
        while self._opened:
            self._opened.pop().close()

    def find(self, path: Path) -> list[InputFile]:
        if not path.exists():
            is_day = re.fullmatch(r"\d{4}-\d\d-\d\d", str(path))
            mend = "Write a window without spaces, as A..B." if is_day else "Check the path."
            raise InputError(f"{path} does not exist. {mend}")
        if path.is_dir():
            refuse_managed(str(path), (kind for marker, kind in MANAGED.items() if any(path.rglob(marker))))
            inside = sorted(entry for entry in path.rglob("*") if entry.is_file())
            files = [
                file for entry in inside if self._takes(path, entry.relative_to(path)) for file in self.find(entry)
            ]
        else:
            with _open_path(path) as stream:
                is_zip = stream.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
            files = list(self._zip_members(path)) if is_zip else [self._plain(path)]
        if not files:
            raise InputError(f"{path} holds no table. Give files that end in {listing(TABLE_SUFFIXES)}.")
        return files

    def _plain(self, path: Path) -> InputFile:
        return InputFile(str(path), partial(_open_path, path), self._opened)

    def _takes(self, within: Path, relative: Path | PurePosixPath) -> bool:
        is_hidden = any(part.startswith((".", "_", "~$")) for part in relative.parts)
        if not is_hidden and relative.suffix.lower() in TABLE_SUFFIXES + _PACKED_SUFFIXES and relative.stem != "README":
            return True
        self.unused.append(f"{within}/{relative}")
        return False

    def _zip_members(self, path: Path) -> Iterator[InputFile]:
        try:
            with zipfile.ZipFile(path) as archive:
                members = archive.infolist()
        except (*_ARCHIVE_ERRORS, OSError, ValueError) as error:
            raise _damaged(str(path), error) from None
        if len(members) > limits.ARCHIVE_MEMBERS:
            raise InputError(f"{path} holds more than {limits.ARCHIVE_MEMBERS:,} files, the limit. Join them first.")
        unpacked = sum(member.file_size for member in members)
        _check_unpacked(str(path), unpacked, path.stat().st_size)
        if any(member.filename.startswith("xl/") for member in members):
            if unpacked > limits.WORKBOOK_BYTES:
                raise InputError(f"{path} unpacks to over {limits.WORKBOOK_BYTES >> 30} GB, the limit. Save it as CSV.")
            yield self._plain(path)
            return
        folders = {part for member in members for part in member.filename.split("/")}
        refuse_managed(str(path), (kind for marker, kind in MANAGED.items() if marker in folders))
        for member in sorted(members, key=lambda member: member.filename):
            if not member.is_dir() and self._takes(path, PurePosixPath(member.filename)):
                name, packed = f"{path}/{member.filename}", partial(_open_member, path, member)
                yield InputFile(name, partial(_unpack, name, packed, member.compress_size), self._opened)


def _open_path(path: Path) -> IO[bytes]:
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file, and rebuy reads its input twice. Save it to a file first.")
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check its permissions.") from None


def _open_member(path: Path, member: zipfile.ZipInfo) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(member)


def _unpack(name: str, open_packed: Callable[[], IO[bytes]], packed_size: int) -> IO[bytes]:
    unpacked = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        with open_packed() as packed:
            while block := packed.read(1 << 24):
                _check_unpacked(name, unpacked.tell() + len(block), packed_size)
                unpacked.write(block)
    except _ARCHIVE_ERRORS as error:
        raise _damaged(name, error) from None
    unpacked.seek(0)
    return unpacked


def _check_unpacked(name: str, size: int, packed_size: int) -> None:
    if size > min(limits.UNPACKED_BYTES, max(limits.PACKING_RATIO_FROM, limits.PACKING_RATIO * packed_size)):
        raise InputError(
            f"{name} unpacks past the limit of {limits.UNPACKED_BYTES >> 30} GB or {limits.PACKING_RATIO} times "
            "its size. If it really is a log, unpack it yourself and give rebuy the result."
        )


def _damaged(name: str, error: Exception) -> InputError:
    return InputError(f"{name} cannot be unpacked ({error}). Download it again, or unpack it yourself.")


def _size(stream: IO[bytes]) -> int:
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    return size
