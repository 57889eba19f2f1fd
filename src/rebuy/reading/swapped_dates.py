"""Noticing a spreadsheet's damage: set to another country, it swaps the parts of every date that allows it."""

from collections.abc import Callable
from datetime import date, timedelta

import numpy as np
import polars as pl

_FEWEST_DAYS = 3
_MARGIN = timedelta(13)
_SWAPS: tuple[Callable[[date], date], ...] = (
    lambda day: date(day.year, day.day, day.month),
    lambda day: date(2000 + day.day, day.year % 100, day.month),  # 03/01/25 read as year first
    lambda day: date(2000 + day.day, day.month, day.year % 100),  # 01/03/25 read so
)


def swapped_example(written: pl.Series, times: pl.Series) -> date | None:
    """A date that was probably swapped. The times are in the order of the file's rows."""
    days = times.dt.date()
    distinct: list[date] = days.drop_nulls().unique().sort().to_list()
    if written.dtype == pl.String:  # the spreadsheet leaves as text the dates that it cannot read
        is_converted = written.str.contains(r"^(?:\d{4}-|\d{5}(?:[.,]|$))")
        converted, left = (days.filter(rows).drop_nulls().unique().sort() for rows in (is_converted, ~is_converted))
        if (
            min(len(converted), len(left)) >= _FEWEST_DAYS
            and (converted.dt.day() <= 12).all()
            and (left.dt.day() > 12).all()
        ):
            return next((day for day in converted if day.day != day.month), None)
    for swap in _SWAPS:
        meant = {day: other for day in distinct if (other := _swapped(swap, day))}
        sure = [day for day in distinct if day not in meant]
        if len(sure) < _FEWEST_DAYS or len(meant) < _FEWEST_DAYS:
            continue
        start, end = sure[0] - _MARGIN, sure[-1] + _MARGIN
        outside = [day for day in meant if not start <= day <= end]
        fits = all(start <= other <= end for other in meant.values())
        if fits and len(outside) >= _FEWEST_DAYS:
            return outside[0]
        if fits and 4 * _disorder(days.replace(meant)) + _FEWEST_DAYS < _disorder(days):
            return next(day for day, other in meant.items() if day != other)
    return None


def _swapped(swap: Callable[[date], date], day: date) -> date | None:
    try:
        return swap(day)
    except ValueError:
        return None


def _disorder(days: pl.Series) -> int:
    """How many steps go against the direction in which most do."""
    steps = np.diff(days.drop_nulls().to_physical().to_numpy())
    return int(min((steps < 0).sum(), (steps > 0).sum()))
