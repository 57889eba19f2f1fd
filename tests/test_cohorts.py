from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from logs import rebuy

from rebuy import read_events
from rebuy.cohorts.history import History
from rebuy.cohorts.pace import DailyOrders
from rebuy.cohorts.schedule import default_horizon, training_windows
from rebuy.cohorts.window import Window

LOG = """buyer_id,merchant_id,time,action
old,m,2024-02-29 23:59:59,purchase
old,m,2024-03-02 10:00:00,purchase
old,other,2024-03-02 10:00:00,purchase
first day,m,2024-03-01 00:00:00,purchase
first day,m,2024-03-04 00:00:00,purchase
twice inside,m,2024-03-01 09:00:00,purchase
twice inside,m,2024-03-03 23:59:59,purchase
last day,m,2024-03-03 23:59:59,purchase
last day,m,2024-03-13 23:59:59,purchase
too late,m,2024-03-02 09:00:00,purchase
too late,m,2024-03-14 00:00:00,purchase
looked first,m,2024-02-01 09:00:00,view
looked first,m,2024-03-02 09:00:00,purchase
looked first,m,2024-03-05 09:00:00,view
only looked,m,2024-03-02 09:00:00,view
"""


def cohort(horizon):
    Path("log.csv").write_text(LOG)
    return rebuy("cohort", "log.csv", "--window", "2024-03-01..2024-03-03", "--horizon", horizon).stdout.splitlines()


def test_a_closed_cohort_is_labelled_by_purchases_in_the_horizon():
    assert cohort(10) == [
        "buyer_id,merchant_id,label",
        "first day,m,1",
        "last day,m,1",
        "looked first,m,0",
        "old,other,0",
        "too late,m,0",
        "twice inside,m,0",
    ]


def test_an_open_horizon_gives_no_label_rather_than_zero():
    assert cohort(12)[1:] == [
        "first day,m,1",
        "last day,m,1",
        "looked first,m,",
        "old,other,",
        "too late,m,1",
        "twice inside,m,",
    ]


@pytest.mark.parametrize(("days", "horizon"), [(400, 90), (200, 60), (70, 21), (10, 3), (1, 1)])
def test_the_default_horizon_fits_the_history(days, horizon):
    assert default_horizon(days) == horizon


@pytest.mark.parametrize("per_day", [3, 5000])
@pytest.mark.parametrize("window_days", [1, 7, 31])
def test_training_windows_are_earlier_and_one_has_just_closed(per_day, window_days):
    days = pl.date_range(date(2023, 1, 1), date(2024, 6, 30), eager=True)
    history = History(read_events(pl.DataFrame({"buyer_id": "a", "time": days})).log)
    history.daily = DailyOrders(np.full(len(days), per_day), np.zeros(len(days)))
    windows = training_windows(history, Window.ending(days[-1], window_days), 90)
    ages = [(days[-1] - window.end).days for window in windows]
    assert 90 in ages and 0 < min(ages) < 90 and max(ages) >= 180
    assert ages == sorted(ages, reverse=True) and len(ages) < 100
