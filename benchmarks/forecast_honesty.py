"""Forecast from several days of each log, and check the total, its 80% interval and `--who new` against what followed.

python benchmarks/forecast_honesty.py DAYS LOG:HORIZON...
"""

import sys
import tempfile
from datetime import date, timedelta

import numpy as np
import polars as pl

import rebuy

PAIR = ["buyer_id", "merchant_id"]


def with_what_followed(scores: pl.DataFrame, orders: pl.DataFrame, day: date) -> pl.DataFrame:
    later = orders.join(scores, on=PAIR).filter(pl.col("day") > day, pl.col("day") <= pl.col("horizon_end"))
    found = later.group_by(PAIR).agg(came=1, spent=pl.sum("amount"))
    return scores.join(found, on=PAIR, how="left").with_columns(pl.col("came", "spent").fill_null(0))


def check(path: str, horizon: int, count: int) -> None:
    events = rebuy.read_events(path)
    orders = events.to_polars().filter(action="purchase").select(*PAIR, "amount", day=pl.col("time").dt.date())
    latest = (events.last_day - events.first_day).days - horizon
    misses, covered, new = [], 0, []
    for offset in np.linspace(min(2 * horizon, latest), latest, count):
        day, model = events.first_day + timedelta(int(offset)), rebuy.CustomerModel(horizon)
        with tempfile.TemporaryDirectory() as folder:
            total = rebuy.forecast(events, folder, as_of=day, model=model)["expected_revenue"]
        scores = with_what_followed(model.score(events, day), orders, day)
        misses.append(abs(total["estimate"] / scores["spent"].sum() - 1))
        covered += total["low"] <= scores["spent"].sum() <= total["high"]
        if len(scores.filter(pl.col("first_order") > day - timedelta(horizon), orders=1)):
            scores = rebuy.CustomerModel(horizon, who="new").fit(events, day).score(events, day)
            is_early = day - pl.col("first_order") < timedelta(horizon // 2)
            new.append(with_what_followed(scores, orders, day).with_columns(is_early=is_early))
    print(f"{path}: mean miss {np.mean(misses):.2f}; the interval held on {covered} of {count} days", flush=True)
    if new:
        halves = pl.concat(new).group_by("is_early").agg(pl.len(), pl.mean("probability", "came"))
        for is_early, buyers, predicted, actual in halves.sort("is_early", descending=True).rows():
            print(f"  {buyers:,} new, {'early' if is_early else 'late'}: {predicted:.1%} predicted, {actual:.1%} came")


if __name__ == "__main__":
    for argument in sys.argv[2:]:
        path, _, horizon = argument.rpartition(":")
        check(path, int(horizon), int(sys.argv[1]))
