"""Repeats, per-buyer aggregates, demographics and earlier cohorts: who comes back, and to whom."""

from collections.abc import Iterator

import numpy as np

from rebuy.features.families.periods import in_depth, in_window, monthly, overall, row
from rebuy.features.families.vocabulary import PLURALS, PRODUCTS, SELLERS, WHOSE, distinct, events, quotient
from rebuy.features.shape import LogShape
from rebuy.features.spans import ALL, LAST_MONTH
from rebuy.features.spec import Feature, Series
from rebuy.features.tallies import Tally
from rebuy.features.totals import DEVIATION, MAXIMUM, MEAN, MEDIAN
from rebuy.support.arrays import Array, ratio

PRIOR_PAIRS = 10  # an entity's rate counts as much as the log's once it has this many pairs
RECENT_MONTHS = 3
_STATISTICS = {
    "mean": (MEAN, "average"),
    "deviation": (DEVIATION, "deviation of"),
    "max": (MAXIMUM, "most"),
    "median": (MEDIAN, "median"),
}


def repeats(shape: LogShape) -> Iterator[Feature]:
    for profile in SELLERS:
        count, share, later_days = _repeat_series(profile, "buyer")
        if profile in ("merchant", "brand", "category"):
            yield from in_depth("repeats", count, shape)
            yield from monthly("repeats", share, shape)
        else:
            yield from (overall("repeats", count), overall("repeats", share))
        yield from (overall("repeats", series) for series in later_days)
        if profile != "merchant":
            yield from (overall("repeats", series) for series in share.over_basket())
    for of in ("merchant", *PRODUCTS):
        count, share, later_days = _repeat_series("buyer", of)
        yield from monthly("repeats", count, shape) if of == "merchant" else [overall("repeats", count)]
        yield from (overall("repeats", series) for series in (share, *later_days))
    yield overall("repeats", _repeat_series("buyer_category", "merchant")[1])


def aggregates(shape: LogShape) -> Iterator[Feature]:
    for profile in SELLERS:
        yield from _spreads("aggregates", profile, "buyer")
    yield from _spreads("aggregates", "buyer", "merchant")


def demographics(shape: LogShape) -> Iterator[Feature]:
    for profile in ("merchant_age", "merchant_gender"):
        count, share, later_days = _repeat_series(profile, "buyer")
        buyers = distinct(profile, "buyer")
        group = WHOSE[profile].removeprefix("at this merchant ")
        of_buyers = quotient(
            f"{profile}_buyer_share",
            f"share of this merchant's buyers {group}",
            buyers,
            distinct("merchant", "buyer"),
            is_share=True,
        )
        for series in (events(profile), events(profile, "view"), buyers, of_buyers, count, share, *later_days):
            yield overall("demographics", series)
        yield from _spreads("demographics", profile, "buyer")


def earlier_cohorts(shape: LogShape) -> Iterator[Feature]:
    for profile in (*SELLERS, "buyer", "buyer_category", "merchant_age", "merchant_gender"):
        tallies = tuple(
            Tally(whose, "purchase", measure) for whose in (profile, "shop") for measure in ("returns", "exposure")
        )
        wording = f"repeat rate after first purchases {WHOSE[profile]} (1 is usual)"
        lift = Series(f"{profile}_return_lift", wording, tallies, return_lift)
        for series in (lift, *(lift.over_basket() if profile.endswith(PRODUCTS) else [])):
            yield series.feature("earlier-cohorts", row(0))
            if shape.months > RECENT_MONTHS:
                when = f"{{}}, in the last {RECENT_MONTHS * shape.month_days} days"
                yield series.feature("earlier-cohorts", row(1), "_lately", when)
        yield overall(
            "earlier-cohorts",
            Series(
                f"{profile}_earlier_first_purchases",
                f"earlier first purchases {WHOSE[profile]}, weighted by time observed",
                tallies[1:2],
            ),
        )


def novelty(shape: LogShape) -> Iterator[Feature]:
    """How much of an entity's trade is first purchases: a buyer who tries everything, or an item on promotion."""
    for profile in ("buyer", "merchant", "item"):
        firsts = Series(
            f"{profile}_first_purchases", f"first purchases {WHOSE[profile]}", (Tally(profile, "purchase", "firsts"),)
        )
        pairs = distinct(profile, "merchant" if profile == "buyer" else "buyer")
        share = quotient(
            f"{profile}_novelty",
            f"share of first purchases among pairs with purchases {WHOSE[profile]}",
            firsts,
            pairs,
            is_share=True,
        )
        for series in (firsts, share):
            yield in_window("earlier-cohorts", series)
            if shape.months:
                yield series.feature(
                    "earlier-cohorts", row(LAST_MONTH), "_month1", f"{{}} in the last {shape.month_days} days"
                )


def return_lift(returns: Array, exposure: Array, all_returns: Array, all_exposure: Array) -> Array:
    """Returns over the number expected, shrunk to 1: first for all time, then for the latest months.

    Expectations are set month by month, as the log's first "new" buyers are often old ones and return more.
    """

    def by_month(values: Array) -> Array:
        return np.vstack([values[LAST_MONTH:], values[ALL] - values[LAST_MONTH:].sum(axis=0)])

    expected = by_month(exposure) * np.nan_to_num(ratio(by_month(all_returns), by_month(all_exposure)))
    prior, seen = PRIOR_PAIRS * ratio(all_returns[ALL], all_exposure[ALL]), by_month(returns)
    months = (slice(None), slice(RECENT_MONTHS))
    return np.array([ratio(seen[part].sum(axis=0) + prior, expected[part].sum(axis=0) + prior) for part in months])


def _repeat_series(profile: str, of: str) -> tuple[Series, Series, tuple[Series, Series]]:
    """Members with two or more purchase days; their share; and the days after a member's first, with their share."""
    members = distinct(profile, of)
    if of == "buyer":
        stem, who, days_stem = (f"{profile}_repeat_buyer", f"buyers {WHOSE[profile]}", f"{profile}_repeat_day")
        all_days = Tally(profile, "purchase", "days")
    else:
        stem, who, days_stem = (
            f"{profile}_repeat_{of}",
            f"{PLURALS[of]} that this buyer bought"
            + {"buyer_category": " the main item's category"}.get(profile, "")
            + " from" * (of == "merchant"),
            f"{profile}_{of}_repeat_day",
        )
        all_days = Tally(profile, "purchase", "days", of)
    count = Series(
        f"{stem}_count",
        f"repeat {who}" if of == "buyer" else f"{who} more than once",
        (Tally(profile, "purchase", "repeats", of),),
    )
    share = quotient(f"{stem}_share", f"share of {count.description}", count, members, is_share=True)
    later = Series(
        f"{days_stem}_count", f"purchase days after the first, over {who}", (all_days, *members.tallies), np.subtract
    )
    later_share = quotient(
        f"{days_stem}_share", f"share of {later.description}", later, Series("", "", (all_days,)), is_share=True
    )
    return count, share, (later, later_share)


def _spreads(family: str, profile: str, of: str) -> Iterator[Feature]:
    for measure, noun, words in (
        ("days each", "days", "purchase days"),
        ("items each", "items", "different items bought"),
    ):
        if (profile, noun) != ("item", "items"):
            spread = Series(
                f"{profile}_{noun}_per_{of}",
                f"{words} per {of} {WHOSE[profile]}",
                (Tally(profile, "purchase", measure, of),),
            )
            for name, (index, word) in _STATISTICS.items():
                yield spread.feature(family, row(index), f"_{name}", word + " {}")
