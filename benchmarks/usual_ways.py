"""What a shop might do without rebuy. Each way gives a `probability`, and perhaps an `expected_revenue`."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LogisticRegression

PAIR = ["buyer_id", "merchant_id"]
MOST_EXAMPLES = 300_000


@dataclass(frozen=True)
class Question:
    day: date
    horizon: int
    window_days: int | None
    """None asks about every customer."""

    @property
    def age(self) -> pl.Expr:
        return (self.day - pl.col("time").dt.date()).dt.total_days()

    def totals(self, log: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
        age = self.age
        return (
            log.filter(age >= 0)
            .group_by(keys)
            .agg(
                pl.col("^(item|category)_id$").n_unique(),
                pl.col("^(amount|quantity|discount)$").sum(),
                lines=pl.len(),
                orders=age.n_unique(),
                oldest=age.max(),
                latest=age.min(),
                orders_lately=age.filter(age < self.horizon).n_unique(),
                amount_lately=pl.col("amount").filter(age < self.horizon).sum(),
            )
        )

    def table(self, log: pl.DataFrame, with_context: bool = False) -> pl.DataFrame:
        """The pairs asked about, with their totals; in context, with their buyer's and merchant's too."""
        pairs = self.totals(log, PAIR).sort(PAIR)
        table = pairs.filter(pl.col("oldest") < (self.window_days or np.inf))
        for key in PAIR if with_context and pairs["merchant_id"].n_unique() > 1 else ():
            habits = pairs.group_by(key).agg(
                pairs=pl.len(), loyal=(pl.col("orders") > 1).mean(), each=pl.mean("orders")
            )
            context = self.totals(log, [key]).join(habits, on=key)
            table = table.join(context.select(key, pl.exclude(key).name.prefix(key)), on=key, maintain_order="left")
        return table

    def answered(self, log: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
        later = log.filter(self.age.is_between(-self.horizon, -1)).group_by(PAIR).agg(came=1, spent=pl.sum("amount"))
        joined = pairs.join(later, on=PAIR, how="left", maintain_order="left")
        return joined.with_columns(pl.col("came", "spent").fill_null(0))

    def examples(self, log: pl.DataFrame, with_context: bool) -> pl.DataFrame:
        """The same question on up to 12 earlier days, whose answers are known."""
        step = self.window_days or self.horizon // 6
        days = (self.day - timedelta(self.horizon + number * step) for number in range(12))
        earlier = [replace(self, day=day) for day in days if (day - log["time"][0].date()).days >= step]
        rows = pl.concat(each.answered(log, each.table(log, with_context)) for each in earlier)
        return rows.sample(min(len(rows), MOST_EXAMPLES), seed=0)


def rfm(log: pl.DataFrame, question: Question) -> pl.DataFrame:
    """Logistic regression on recency, frequency and spend; and as much revenue as in the last horizon."""
    inputs, past, now = pl.col("latest", "orders", "amount").log1p(), question.examples(log, False), question.table(log)
    model = LogisticRegression().fit(past.select(inputs), past["came"])
    chance = model.predict_proba(now.select(inputs))[:, 1]
    return now.select(*PAIR, probability=chance, expected_revenue="amount_lately")


def lightgbm(log: pl.DataFrame, question: Question) -> pl.DataFrame:
    past, now = question.examples(log, True), question.table(log, True)
    X, live = (table.select(now.drop(PAIR).columns).to_numpy() for table in (past, now))
    settings = dict(n_estimators=250, learning_rate=0.025, min_child_samples=100, colsample_bytree=0.5, verbose=-1)  # noqa: C408
    scores = now.select(*PAIR, probability=LGBMClassifier(**settings).fit(X, past["came"]).predict_proba(live)[:, 1])
    if question.window_days:
        return scores
    revenue = LGBMRegressor(objective="tweedie", **settings).fit(X, past["spent"]).predict(live)
    return scores.with_columns(expected_revenue=revenue)


def bg_nbd(log: pl.DataFrame, question: Question) -> pl.DataFrame:
    """From `lifetimes`. An order is worth the customer's average, with one of the shop's average orders mixed in."""
    from lifetimes import BetaGeoFitter

    def history(table: pl.DataFrame) -> np.ndarray:
        columns = pl.col("orders") - 1, pl.col("oldest") - pl.col("latest"), pl.col("oldest").alias("age") + 1
        return table.select(columns).cast(pl.Float64).to_numpy()

    everyone, now = question.totals(log, PAIR), question.table(log)
    kinds, counts = np.unique(history(everyone), axis=0, return_counts=True)
    model = BetaGeoFitter(penalizer_coef=0.001).fit(*kinds.T, weights=counts, tol=1e-5)
    orders = np.nan_to_num(model.predict(question.horizon, *history(now).T))
    worth = (pl.col("amount") + pl.sum("amount") / pl.sum("orders")) / (pl.col("orders") + 1)
    return now.select(*PAIR, probability=-np.expm1(-orders), expected_revenue=worth * orders)
