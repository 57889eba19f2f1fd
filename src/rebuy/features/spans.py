"""The stretches of time, all ending at or before a cutoff, over which things are counted."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from rebuy.cohorts.window import Window, day_number
from rebuy.support.arrays import Array

ALL, WINDOW, WEEK, BEFORE, LAST_MONTH = range(5)  # earlier months follow, latest first


@dataclass(frozen=True)
class Spans:
    window: Window
    first_day: date
    months: int
    month_days: int
    horizon: int
    is_forecast: bool = False

    @property
    def cutoff(self) -> int:
        return day_number(self.window.end)

    @property
    def history_days(self) -> int:
        return (self.window.end - self.first_day).days + 1

    @property
    def count(self) -> int:
        """How many spans there are. Months that the log does not fully cover are left out."""
        return LAST_MONTH + max(0, min(self.months, self.history_days // self.month_days))

    def masks(self, days: Array) -> Array:
        """For each day, a bit for every span that holds it. Days after the cutoff get none."""
        ago = np.arange(max(self.history_days, 0))
        month = LAST_MONTH + ago // self.month_days
        by_age = 1 << ALL | np.where(ago < self.window.days, 1 << WINDOW, 1 << BEFORE) | (ago < 7) << WEEK
        by_age |= np.where(month < self.count, 1 << np.minimum(month, self.count), 0)
        return np.concatenate([[0], by_age, [0]]).take(self.cutoff + 1 - days, mode="clip")
