"""The count, diversity and repeat families of a Tmall log as a pandas user would write them.

python benchmarks/pandas_features.py TMALL_FOLDER OUT.parquet

Each aggregate is computed once, over just the rows that the pairs can reach, and joined to them.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pandas as pd
import polars as pl

from rebuy.support.keys import text_keys

MONTHS, MONTH_DAYS = 7, 26
ACTIONS = {  # its code, then the words for its objects and its people
    "view": (0, "viewed", "viewers"),
    "cart": (1, "carted", "carters"),
    "purchase": (2, "bought", "buyers"),
    "favourite": (3, "favourited", "fans"),
}
COMMON = ("view", "purchase")
PLURALS = {"merchant": "merchants", "item": "items", "brand": "brands", "category": "categories"}
PAIR, PRODUCTS = ["buyer", "merchant"], ["item", "category", "brand"]
BUYERS = ["pair", "buyer", "buyer_brand", "buyer_category"]
SELLERS = ["merchant", *PRODUCTS, "merchant_brand", "merchant_category"]
NAMES = {
    "user_id": "buyer",
    "seller_id": "merchant",
    "merchant_id": "merchant",
    "item_id": "item",
    "cat_id": "category",
    "brand_id": "brand",
}


def keys_of(profile: str) -> list[str]:
    return PAIR if profile == "pair" else profile.split("_")


class Log:
    def __init__(self, folder: Path) -> None:
        log = pd.read_csv(folder / "user_log_format1.csv").rename(columns=NAMES)
        cutoff = pd.Timestamp("2014-11-11")
        ago = {stamp: (cutoff - pd.Timestamp(f"2014{stamp:04}")).days for stamp in log["time_stamp"].unique()}
        log["ago"] = log.pop("time_stamp").map(ago)
        log["month"] = log["ago"] // MONTH_DAYS + 1
        self.events = log[log["ago"] >= 0]
        self.rows, self.counted = cache(self._rows), cache(self._counted)

        pairs = pd.concat([pd.read_csv(folder / f"{name}_format1.csv") for name in ("train", "test")])
        pairs = pairs.rename(columns=NAMES)[PAIR]
        bought = self.rows("purchase").query("ago == 0").merge(pairs, on=PAIR)
        basket = bought.groupby([*PAIR, *PRODUCTS], dropna=False).size().reset_index(name="events")
        basket["tie"] = text_keys(pl.Series(basket["item"].to_numpy()).cast(pl.String))  # as rebuy breaks ties
        self.basket = basket.sort_values(["events", "tie"], ascending=[False, True])[[*PAIR, *PRODUCTS]]
        self.pairs = pairs.merge(self.basket.drop_duplicates(PAIR), on=PAIR, how="left")

    def _rows(self, action: str, profile: str = "buyer") -> pd.DataFrame:
        if profile != "buyer":
            return self.rows(action).merge(self.basket[keys_of(profile)].drop_duplicates())
        return self.events if action == "any" else self.events[self.events["action_type"] == ACTIONS[action][0]]

    def _counted(self, profile: str, action: str, measure: str, of: str = "", by: str = "") -> pd.Series:
        """A measure for each entity: overall, by `month`, or `before` the window."""
        rows = self.rows(action, profile if profile in (*BUYERS, "buyer_item") else "buyer")
        rows = rows[rows["ago"] > 0] if by == "before" else rows
        keys = keys_of(profile) + ["month"] * (by == "month")
        if measure == "events":
            return rows.groupby(keys).size()
        if measure == "distinct":
            return rows.groupby(keys)[of].nunique()
        days = rows.groupby([*keys, of])["ago"].nunique()
        return (days if measure == "days" else days > 1).groupby(keys).sum()

    def joined(self, profile: str, values: pd.Series | pd.DataFrame, to: pd.DataFrame | None = None) -> pd.DataFrame:
        """An entity that was never seen counts 0; a missing brand stays missing."""
        keys = (self.pairs if to is None else to)[keys_of(profile)]
        table = keys.join(pd.DataFrame(values), on=keys_of(profile)).drop(columns=keys.columns)
        return table.fillna(0).mask(keys.isna().any(axis=1))

    def feature(self, profile: str, action: str, measure: str, of: str = "", monthly: bool = False) -> pd.DataFrame:
        """Its columns are the suffixes of the features' names."""
        table = self.counted(profile, action, measure, of).to_frame("")
        if monthly:
            months = self.counted(profile, action, measure, of, "month").unstack()
            table = table.join(months.reindex(columns=range(1, MONTHS + 1)).add_prefix("_month"))
        return self.joined(profile, table)

    def over_basket(self, lines: pd.DataFrame) -> pd.DataFrame:
        table = lines.iloc[:, 0].groupby([self.basket[key] for key in PAIR]).agg(["mean", "max"])
        return self.pairs[PAIR].join(table, on=PAIR).drop(columns=PAIR).add_prefix("_basket_")


Features = Iterator[tuple[str, pd.DataFrame]]


def counts(log: Log) -> Features:
    for profile in BUYERS + SELLERS:
        tables = {}
        for action in ACTIONS:
            is_main = profile in ("pair", "buyer", "merchant", "brand", "category") or action in COMMON
            monthly = is_main and (profile, action) != ("pair", "purchase")
            tables[action] = log.feature(profile, action, "events", monthly=monthly)
            yield f"{profile}_{action}s", tables[action]
        if profile not in ("buyer", "merchant"):
            tables = {action: table[[""]] for action, table in tables.items()}
        total = sum(tables.values())
        for action, table in tables.items():
            yield f"{profile}_{action}_share", table / total
    for profile in BUYERS:
        for action in (*ACTIONS, "any"):
            monthly = (profile, action) == ("pair", "any") or (profile == "buyer" and action in (*COMMON, "any"))
            name = f"{profile}_{action.replace('any', 'active')}_days"
            yield name, log.feature(profile, action, "distinct", "ago", monthly)
    for product in PRODUCTS:
        profile = f"buyer_{product}"
        before = log.counted(profile, "purchase", "distinct", "ago", "before").rename("")
        yield f"{profile}_purchase_days_before", log.joined(profile, before)
        yield f"{profile}_purchase_days_before", log.over_basket(log.joined(profile, before, log.basket))
        purchases = log.counted(product, "purchase", "events", "")
        yield f"{product}_purchases", log.over_basket(log.joined(product, purchases, log.basket))
    for action in COMMON:
        yield f"merchant_{action}_days", log.feature("merchant", action, "days", "buyer", monthly=True)
        yield f"merchant_{action}_dates", log.feature("merchant", action, "distinct", "ago")


def diversity(log: Log) -> Features:
    for action, (_, done, people) in ACTIONS.items():
        yield f"merchant_{people}", log.feature("merchant", action, "distinct", "buyer", monthly=True)
        for of, plural in PLURALS.items():
            yield f"buyer_{plural}_{done}", log.feature("buyer", action, "distinct", of, monthly=True)
            if of != "merchant":
                yield f"merchant_{plural}_{done}", log.feature("merchant", action, "distinct", of, action in COMMON)
                yield f"pair_{plural}_{done}", log.feature("pair", action, "distinct", of, action == "view")
    for profile in ("brand", "category"):
        for of in ("merchant", "item"):
            yield f"{profile}_{PLURALS[of]}_bought", log.feature(profile, "purchase", "distinct", of)
    yield "buyer_category_merchants_bought", log.feature("buyer_category", "purchase", "distinct", "merchant")


def repeats(log: Log) -> Features:
    for profile, of in [*((each, "buyer") for each in SELLERS), *(("buyer", each) for each in PLURALS)]:
        monthly = profile in ("merchant", "brand", "category") or of == "merchant"
        count = log.feature(profile, "purchase", "repeats", of, monthly)
        members = log.feature(profile, "purchase", "distinct", of, monthly and of == "buyer")
        days = log.feature(profile, "purchase", "days", of)
        stem, later = profile if of == "buyer" else f"{profile}_{of}", days - members[[""]]
        yield f"{profile}_repeat_{of}_count", count
        yield f"{profile}_repeat_{of}_share", count[members.columns] / members
        yield f"{stem}_repeat_day_count", later
        yield f"{stem}_repeat_day_share", later / days
        if profile not in PAIR:
            share = log.counted(profile, "purchase", "repeats", of) / log.counted(profile, "purchase", "distinct", of)
            yield f"{profile}_repeat_{of}_share", log.over_basket(log.joined(profile, share, log.basket))
    top, bottom = (log.feature("buyer_category", "purchase", each, "merchant") for each in ("repeats", "distinct"))
    yield "buyer_category_repeat_merchant_share", top / bottom


def main(folder: Path, out: Path) -> None:
    log = Log(folder)
    families = (counts, diversity, repeats)
    columns = [table.add_prefix(name).astype("float32") for family in families for name, table in family(log)]
    pd.concat([log.pairs[PAIR].astype(str).add_suffix("_id"), *columns], axis=1).to_parquet(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
