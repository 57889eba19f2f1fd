"""The record of how a log was read. Every row read is either an event or counted under a reason."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from rebuy.support.progress import logger


@dataclass(frozen=True)
class FileReading:
    name: str
    source: str
    form: str
    columns: dict[str, str]
    date_format: str
    zone: str


@dataclass
class Account:
    files: list[FileReading] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    """What the user said about the log."""
    caption: str = ""
    """A line about the data, for the top of the report."""
    rows_read: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    rejected: pl.DataFrame = field(default_factory=pl.DataFrame)
    """`file`, `line` and `reason` of each unreadable row."""
    _consent: pl.DataFrame | None = None

    @property
    def refused_marketing(self) -> list[str]:
        """Buyers whose latest word on marketing was no."""
        return [] if self._consent is None else self._consent.filter("refused")["buyer_id"].sort().to_list()

    @property
    def is_tmall(self) -> bool:
        return any(file.source == "Tmall log" for file in self.files)

    def hear_consent(self, words: pl.DataFrame | None) -> None:
        if words is not None:
            heard = words if self._consent is None else pl.concat([self._consent, words])
            self._consent = heard.sort("time", "refused").unique("buyer_id", keep="last")

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            logger.warning(message)
