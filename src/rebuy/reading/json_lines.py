"""JSON Lines, or a document with a list of objects. Values become text, and nested objects `dotted.columns`."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from rebuy.reading.delimited import encoding_of, text_lines
from rebuy.reading.files import InputFile
from rebuy.reading.table import BROKEN, LINE, IsKnown, Table, check_width, frame_table
from rebuy.support.errors import InputError

_BATCH = 50_000


def open_json(file: InputFile, is_known: IsKnown, encoding: str | None) -> Table:
    frames: list[pl.DataFrame] = []
    rows: list[dict[str, Any]] = []
    names: dict[str, None] = {}

    def flush() -> None:
        schema = {**dict.fromkeys(names, pl.String()), LINE: pl.Int64(), BROKEN: pl.String()}
        frames.append(pl.DataFrame(rows, schema=schema))
        rows.clear()

    for number, record in _records(file, is_known, encoding_of(file, encoding)):
        cells = dict(_flattened(record, "")) if isinstance(record, dict) else {}
        names |= dict.fromkeys(cells)
        check_width(file.name, len(names))
        rows.append({**cells, LINE: number, BROKEN: None if isinstance(record, dict) else str(record)[:500]})
        if len(rows) == _BATCH:
            flush()
    flush()
    return frame_table(file.name, pl.concat(frames, how="diagonal"), "JSON")


def _parse(text: str) -> Any:
    return json.loads(text, parse_int=str, parse_float=_decimal)


def _decimal(text: str) -> str:
    """JSON's 1.250 is never a thousand and a quarter; a fourth decimal keeps it from looking so."""
    return text + "0" if text[-4:-3] == "." and text[-3:].isdigit() else text


def _records(file: InputFile, is_known: IsKnown, encoding: str) -> Iterator[tuple[int, Any]]:
    start = file.rewound().read(1 << 20).decode(encoding, "ignore").lstrip("\ufeff \t\r\n")
    if re.match(r"\{.+\}[ \t]*[\r\n]\s*\S", start):
        return _lines(file, encoding)
    try:
        document = _parse(file.rewound().read().decode(encoding).lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        if re.match(r"\{.+[\r\n]+\{", start):  # only the first line is damaged
            return _lines(file, encoding)
        raise InputError(f"{file.name} is not valid JSON ({error}). Export it again.") from None
    is_record = isinstance(document, dict) and sum(map(is_known, document)) >= 2
    lists = [] if is_record else sorted(_lists(document), key=len)
    return enumerate(lists[-1] if lists else [document], 1)


def _lists(document: Any, depth: int = 3) -> Iterator[list[Any]]:
    if isinstance(document, list):
        yield document
    elif isinstance(document, dict) and depth:
        for value in document.values():
            yield from _lists(value, depth - 1)


def _lines(file: InputFile, encoding: str) -> Iterator[tuple[int, Any]]:
    with text_lines(file, encoding) as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield number, _parse(line)
            except (ValueError, RecursionError):
                yield number, line.strip()


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        if isinstance(value, dict) and prefix.count(".") < 3:
            yield from _flattened(value, f"{prefix}{key}.")
        elif prefix + key not in (LINE, BROKEN):
            yield prefix + key, value if value is None or isinstance(value, str) else json.dumps(value)
