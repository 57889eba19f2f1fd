"""What every file format is turned into: named columns that can be read in batches, any number of times."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from rebuy.reading import limits
from rebuy.support.errors import InputError

LINE = "__line"  # where a row starts in its file
BROKEN = "__broken"  # the text of a row that could not be split into the header's columns
BATCH_ROWS = 1_000_000
HEADER_ROWS = 60

IsKnown = Callable[[str], bool]


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    estimated_rows: int
    batches: Callable[[Sequence[str]], Iterator[pl.DataFrame]]
    """The chosen columns, followed by `LINE` and `BROKEN`."""
    form: str = "table"
    encoding: str | None = None
    """If it is text, and not Unicode."""
    data_set: str | None = None
    """If it is one part of a table: what all the parts have in common."""
    partitions: Sequence[str] = ()
    """The columns that come from its path."""

    def whole(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        columns = self.columns if columns is None else columns
        batches = list(self.batches(columns))
        if batches:
            return pl.concat(batches)
        return numbered(pl.DataFrame(schema=dict.fromkeys(columns, pl.String)), 1)

    def whole_and_intact(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """For tables of which every row matters."""
        rows = self.whole(columns)
        for line in rows.filter(pl.col(BROKEN).is_not_null())[LINE].head(1):
            raise InputError(f"Line {line} of {self.name} does not fit the header's columns. Mend or remove it.")
        return rows.drop(LINE, BROKEN)


def frame_table(name: str, frame: pl.DataFrame, form: str = "table", first_line: int = 1) -> Table:
    frame = frame if LINE in frame.columns else numbered(frame, first_line)
    columns = [column for column in frame.columns if column not in (LINE, BROKEN)]
    return Table(name, columns, len(frame), lambda chosen: frame[[*chosen, LINE, BROKEN]].iter_slices(BATCH_ROWS), form)


def numbered(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    lines = pl.int_range(pl.len(), dtype=pl.Int64) + first_line
    return frame.with_columns(lines.alias(LINE), pl.lit(None, pl.String).alias(BROKEN))


def simplified(header: str) -> str:
    """A header without case, accents, spacing or punctuation: `Customer ID` and `customer_id` are one."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", header).casefold().replace("#", "number"))


def find_header(rows: Sequence[Sequence[str]], is_known: IsKnown) -> tuple[int, tuple[int, int]]:
    """The index of the header among a table's first rows, and how convincing it is.

    Title rows may stand above it, so it is the row with the most known names, else the first of the usual width.
    """
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    known = [len({cell for cell in row[: limits.COLUMNS] if is_known(cell[:200])}) for row in rows]
    if max(known) >= 2:
        best = known.index(max(known))
    else:
        usual = Counter(width for width in widths if width).most_common(1)
        best = next((index for index, width in enumerate(widths) if usual and width >= usual[0][0]), 0)
    return best, (known[best], widths[best])


def column_names(table_name: str, header: Sequence[str]) -> list[str]:
    """Trimmed names, made distinct so that a repeated header shows up as an ambiguity."""
    check_width(table_name, len(header))
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = cell.strip().lstrip("\ufeff") or f"(column {position + 1})"
        while name in names or name in (LINE, BROKEN):
            name += "'"
        names[name] = None
    return list(names)


def check_width(table_name: str, width: int) -> None:
    if width > limits.COLUMNS:
        raise InputError(f"{table_name} has {width:,} columns; the limit is {limits.COLUMNS:,}. Export fewer.")
