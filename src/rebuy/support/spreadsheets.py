"""CSV files that people open in a spreadsheet, where a leading `=`, `+`, `-` or `@` would run as a formula."""

from pathlib import Path
from typing import IO

import polars as pl

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER_OR_PHONE = r"^[+\-]?[0-9][0-9 ().\-]*$"


def write_for_spreadsheet(frame: pl.DataFrame, path: Path | IO[bytes]) -> None:
    """Write a CSV file in which text stays text: formula-like cells get a leading apostrophe."""

    def as_text(name: str) -> pl.Expr:
        cell = pl.col(name)
        # A spreadsheet that splits at semicolons or tabs honours quotes only at the start of a line.
        if name != frame.columns[0]:
            cell = cell.str.replace_all(r"([;\t\r\n]\s*)([=+\-@])", "$1'$2")
        risky = cell.str.contains(_FORMULA) & ~cell.str.contains(_NUMBER_OR_PHONE)
        return pl.when(risky).then("'" + cell).otherwise(cell).alias(name)

    texts = [name for name, kind in frame.schema.items() if kind == pl.String]
    must_quote = any(frame[name].str.contains(r"[;\t]").any() for name in texts)
    frame.with_columns(map(as_text, texts)).write_csv(path, quote_style="non_numeric" if must_quote else "necessary")
