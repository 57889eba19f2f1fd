"""The shop's own columns: their values in a pair's first and latest order, and how earlier buyers with them did."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl

from rebuy.features.families.loyalty import return_lift
from rebuy.features.families.supplied import LEAST_ROWS, MOST_VALUES, Attribute, unused_name
from rebuy.features.rollup import NO_VALUE, NUMBER
from rebuy.features.spec import Category, Feature
from rebuy.features.tallies import PROFILES, Tally
from rebuy.features.view import CohortView
from rebuy.reading.events import DAY, IS_PURCHASE, KNOWN, OWN, Log
from rebuy.support.arrays import Array, ratio
from rebuy.support.keys import KeyIndex, text_keys

ORDER = "order"  # the table of these attributes
FEW_NUMBERS = 12  # so few different numbers may be codes, and are taken both ways
NUMERIC_SHARE = 0.95
_OFFERED_VALUES = 5_000  # by each shard


def find_own(log: Log) -> tuple[Attribute, ...]:
    """For each column: itself if it holds numbers; and if it holds categories, the commonest, in that order."""
    names, last_day = log.own, log.last_day

    def count(rows: pl.DataFrame) -> pl.DataFrame:
        def of(name: str) -> pl.DataFrame:
            known = rows.filter(IS_PURCHASE, known_by(rows, name, pl.lit(last_day)))
            buyers = known.group_by(value=pl.col(OWN + name).fill_null(NO_VALUE)).agg(pl.n_unique("buyer_id"))
            return buyers.top_k(_OFFERED_VALUES, by=["buyer_id", "value"]).with_columns(name=pl.lit(name))

        return pl.concat(map(of, names))

    if not names:
        return ()
    counts = pl.concat(log.map(count)).group_by("name", "value").agg(buyers=pl.sum("buyer_id"))
    found = []
    for name in names:
        values = counts.filter(name=name).sort("buyers", "value", descending=True)
        filled = values.filter(pl.col("value") != NO_VALUE)
        numbers = filled.filter(pl.col("value").cast(pl.Float32, strict=False).is_finite())
        if is_number := len(numbers) and numbers["buyers"].sum() >= NUMERIC_SHARE * int(filled["buyers"].sum()):
            found.append(Attribute(ORDER, name))
        if len(values) > 1 and (not is_number or len(values) <= FEW_NUMBERS):
            common = values.filter(pl.col("buyers") >= LEAST_ROWS).head(MOST_VALUES)
            found += [Attribute(ORDER, name, value) for value in common["value"]]
    return tuple(found)


def known_by(rows: pl.DataFrame, name: str, day: pl.Expr) -> pl.Expr:
    return (pl.col(KNOWN + name).fill_null(DAY) if KNOWN + name in rows.columns else DAY) <= day


def own(attributes: Sequence[Attribute], most_values: int) -> Iterator[Feature]:
    """Only the first `most_values` of a category get a column each; its repeat rate covers all."""
    taken: set[str] = set()
    for header, group in groupby((each for each in attributes if each.table == ORDER), lambda each: each.column):
        kinds = [each.value for each in group]
        values, column = [value for value in kinds if value is not None], OWN + header
        tallies = tuple(
            Tally(whose, "purchase", what) for whose in (column, "shop") for what in ("returns", "exposure")
        )
        for which in ("first", "latest"):
            words, stem = f"the {which} order's {header}", f"given_{which}_{header}"
            category = Category(words, partial(_named, column, which, values)) if values else None
            feature = partial(Feature, family="supplied", own_column=header, category=category, tallies=())
            if None in kinds:
                yield feature(unused_name(stem, taken), description=words, compute=partial(_number, column, which))
            if values:
                wording = f"repeat rate of earlier buyers whose first order had {words} (1 is usual)"
                lift = partial(_lift, column, which, tallies)
                yield feature(unused_name(f"{stem} lift", taken), description=wording, compute=lift, tallies=tallies)
            for value in values[:most_values]:
                has = partial(_has, column, which, value)
                yield feature(unused_name(f"{stem} is {value}", taken), description=f"{words} is {value}", compute=has)


def _lines(column: str, which: str, view: CohortView) -> tuple[Array, Array]:
    """The rows of each pair's first or latest order whose value is known by the cutoff, and each one's pair."""
    bought = view.shard.rows("purchase")

    def of_order() -> tuple[Array, Array]:
        pairs = bought.index(PROFILES["pair"])
        pair = KeyIndex(view.pair_keys).find(pairs.keys)[pairs.codes]
        rows = np.flatnonzero((pair >= 0) & (bought["day"] <= view.spans.cutoff))
        days = bought["day"][rows].astype(np.float64) * (1 if which == "latest" else -1)
        extreme = np.full(len(view), -np.inf)
        np.maximum.at(extreme, pair[rows], days)
        rows = rows[days == extreme[pair[rows]]]
        return rows, pair[rows]

    rows, pair = view.once((ORDER, which), of_order)
    is_known = view.once((KNOWN, column), lambda: bought.is_known(column, view.spans.cutoff))[rows]
    return rows[is_known], pair[is_known]


def _number(column: str, which: str, view: CohortView) -> Array:
    """The mean over the order's lines."""
    rows, pair = _lines(column, which, view)
    values, events = (view.shard.rows("purchase")[name][rows] for name in (NUMBER + column, "events"))
    weights = events * np.isfinite(values)
    total = np.bincount(pair, weights * np.nan_to_num(values), len(view))
    return ratio(total, np.bincount(pair, weights, len(view)))


def _key(column: str, which: str, view: CohortView) -> Array:
    """One of the order's values, the same in any order of rows, and not the blank if there is another. 0 if unknown."""

    def chosen() -> Array:
        rows, pair = _lines(column, which, view)
        keys, found, blank = (
            view.shard.rows("purchase")[column][rows],
            np.zeros(len(view), np.uint64),
            _keys([NO_VALUE]),
        )
        np.maximum.at(found, pair, np.where(keys == blank, 1, keys))
        return np.where(found == 1, blank, found)

    return view.once((column, which), chosen)


def _has(column: str, which: str, value: str, view: CohortView) -> Array:
    keys = _key(column, which, view)
    return np.where(keys == 0, np.nan, keys == _keys([value]))


def _lift(column: str, which: str, tallies: Sequence[Tally], view: CohortView) -> Array:
    by_value = (view.totals.finished[tally].at(_key(column, which, view)) for tally in tallies[:2])
    return np.asarray(return_lift(*by_value, *map(view.series, tallies[2:]))[0])


def _named(column: str, which: str, values: Sequence[str], view: CohortView) -> pl.Series:
    keys = _key(column, which, view)
    position = np.where(keys == 0, len(values), KeyIndex(_keys(values)).find(keys)) % (len(values) + 2)
    return pl.Series([*values, "not yet known", "a rare value"])[position]


def _keys(values: Sequence[str]) -> Array:
    return text_keys(pl.Series(values, dtype=pl.String))
