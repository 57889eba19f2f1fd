"""The record of how a log was read. Every row read is either an event or counted under a reason."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from rebuy.reading import limits
from rebuy.reading.meanings import MEANINGS, Value
from rebuy.support.errors import InputError, listing
from rebuy.support.progress import logger

UNREADABLE, VOID = "unreadable", "cancelled, failed or fully refunded order"
_CONSEQUENCES = {
    "status": "rebuy does not know these statuses in {header}, and takes them as {meaning}",
    "action": "rebuy does not know these actions in {header}, and takes them as {meaning}",
    "marketing": "rebuy does not know these answers in {header}, so those buyers will not be contacted",
    "opted_out": "rebuy does not know these answers in {header}, so those buyers will not be contacted",
    "cancelled": "rebuy does not know these answers in {header}, and counts those rows as sales",
    "paid": "rebuy does not know these answers in {header}, and counts those rows as sales",
    "buyer_id": "These look like placeholders in {header}, and are not taken as buyers",
    "currency": "{header} has other currencies than {currency}. Their orders count, but their amounts are left out",
}


@dataclass(frozen=True)
class FileReading:
    name: str
    source: str
    form: str
    columns: dict[str, str]
    date_format: str
    zone: str
    unused_columns: list[str]
    own_columns: list[str]
    candidates: list[str]
    """Unused columns that `--use` could take."""


@dataclass(frozen=True)
class BatchAccount:
    rows: int
    left_out: Counter[str]
    rejected: pl.DataFrame
    """`line` and `reason` of each unreadable row."""
    values: Counter[Value]
    consent: pl.DataFrame | None
    """`buyer_id`, `time` and `refused`, where the table says who accepts marketing."""
    contacts: pl.DataFrame | None
    """`buyer_id`, `time`, `field` and `value`, for emails and first names."""
    warnings: list[str]
    """Each has `{file}` where the file's name belongs."""


@dataclass
class Account:
    strict: bool = False
    files: list[FileReading] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    """Files and sheets that were passed over."""
    options: dict[str, Any] = field(default_factory=dict)
    """What the user said about the log."""
    settled: dict[str, Any] = field(default_factory=dict)
    """The `columns`, `date_order` and other options that would read it the same way, where all files agree."""
    caption: str = ""
    """A line about the data, for the top of the report."""
    promotions: dict[str, Any] = field(default_factory=dict)
    """The windows that the user has named, for the report."""
    currency: str | None = None
    rows_read: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    values: Counter[Value] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    rejected: pl.DataFrame = field(default_factory=pl.DataFrame)
    """`file`, `line` and `reason` of each unreadable row."""
    consent: pl.DataFrame | None = None
    """Each buyer's latest word on marketing. None if there is no such column."""
    contacts: pl.DataFrame | None = None
    """Each buyer's latest email and first name, as in `BatchAccount`."""

    @property
    def is_tmall(self) -> bool:
        return any(file.source == "Tmall log" for file in self.files)

    def add(self, name: str, batch: BatchAccount) -> None:
        self.rows_read += batch.rows
        self.left_out += batch.left_out
        self.values += batch.values
        if len(batch.rejected):
            self.rejected = pl.concat([self.rejected, batch.rejected.select(pl.lit(name).alias("file"), pl.all())])
        self.hear_consent(batch.consent)
        self.hear_contacts(batch.contacts)
        for warning in batch.warnings:
            self.warn(warning.replace("{file}", name))

    def hear_consent(self, words: pl.DataFrame | None) -> None:
        if words is not None:
            heard = words if self.consent is None else pl.concat([self.consent, words])
            self.consent = heard.sort("time", "refused").unique("buyer_id", keep="last")

    def hear_contacts(self, found: pl.DataFrame | None) -> None:
        if found is not None:
            heard = found if self.contacts is None else pl.concat([self.contacts, found])
            self.contacts = heard.sort("time", "value").unique(["buyer_id", "field"], keep="last")

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            logger.warning(message)

    def guess(self, message: str) -> None:
        """A guess that could change a figure. The message names what settles it."""
        if self.strict:
            raise InputError(f"{message} (--strict allows no guess.)")
        self.warn(message)

    def report_unknown_values(self) -> None:
        by_column: dict[tuple[str, str], list[tuple[Value, int]]] = {}
        for value, count in sorted(self.values.items(), key=lambda item: (-item[1], item[0])):
            if value.is_guess:
                by_column.setdefault((value.field, value.header), []).append((value, count))
        for (name, header), values in sorted(by_column.items()):
            first = values[0][0]
            what = _CONSEQUENCES[name].format(header=header, meaning=first.meaning, currency=self.currency)
            found = listing((f"{value.text[:40]!r} ({count:,})" for value, count in values), 12)
            meanings = " or ".join(MEANINGS[name]) or f"what one is worth in {self.currency}"
            self.guess(
                f'{what}: {found}. Say what each means with --value "{name}:{first.text[:60]}=MEANING", where MEANING '
                f"is {meanings}." + f" Or ignore the column with --column {name}=" * (name != "buyer_id")
            )

    def report_unreadable_rows(self) -> None:
        def examples(most: int) -> str:
            rows = self.rejected.head(most).iter_rows()
            return "; ".join(f"line {line or '?'} of {file}: {reason[:120]}" for file, line, reason in rows)

        if (unreadable := self.left_out[UNREADABLE]) > limits.UNREADABLE_SHARE * self.rows_read:
            raise InputError(
                f"{unreadable:,} of {self.rows_read:,} rows are unreadable, more than the "
                f"{limits.UNREADABLE_SHARE:.0%} that rebuy sets aside: {examples(3)}. Mend those rows, "
                "or see whether --column, --date-order or --decimal should say how to read them."
            )
        if unreadable:
            self.warn(f"{unreadable:,} unreadable rows were left out, such as {examples(1)}.")
