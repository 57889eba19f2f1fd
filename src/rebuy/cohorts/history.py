"""A log's first and repeat orders, day by day."""

from functools import cached_property

import numpy as np
import polars as pl

from rebuy.cohorts.labels import new_pairs_by_day
from rebuy.cohorts.pace import DailyOrders
from rebuy.cohorts.promotions import spikes
from rebuy.cohorts.window import Window, add_days
from rebuy.reading.events import Log


class History:
    """The counts take a pass over the log, which is made when they are first needed."""

    def __init__(self, log: Log) -> None:
        self.log, self.first_day, self.last_day = log, log.first_day, log.last_day
        self.days = (log.last_day - log.first_day).days + 1

    @cached_property
    def daily(self) -> DailyOrders:
        counts = pl.concat(self.log.map(new_pairs_by_day))
        day = counts.select((pl.col("day") - self.first_day).dt.total_days()).to_series().to_numpy()
        return DailyOrders(*(np.bincount(day, counts[name], self.days).astype(int) for name in ("pairs", "repeats")))

    def promotions(self) -> list[Window]:
        return [Window(*(add_days(self.first_day, day) for day in run)) for run in spikes(self.daily.firsts)]

    def new_in(self, window: Window) -> int:
        start, end = (max(0, (day - self.first_day).days) for day in (window.start, add_days(window.end, 1)))
        return int(self.daily.firsts[start:end].sum())
