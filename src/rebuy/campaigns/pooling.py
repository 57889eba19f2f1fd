"""What all of a programme's sends have changed.

Later choices depend on what earlier emails did, so each buyer counts once, from the send that first chose them.
"""

from dataclasses import asdict
from math import ceil
from typing import Any

import polars as pl

from rebuy.campaigns import effects
from rebuy.campaigns.programme import Programme
from rebuy.cohorts.customers import daily_orders
from rebuy.cohorts.outcomes import RETURN_CURVE_POWER
from rebuy.cohorts.window import add_days
from rebuy.evaluation.auc import Z_95, Interval
from rebuy.reading.events import PAIR, Events
from rebuy.support.errors import InputError

QUIET_DAYS = 7  # a shop may really have had no order for this long
Z_POWER, RECENT_DAYS = 0.8416, 28  # 80%


def what_followed(programme: Programme, events: Events) -> pl.DataFrame:
    """Each choice that the log has reached, with its `days` so far, and its orders and spend since and in a horizon."""
    choices, horizon = programme.standing, programme.horizon
    if choices.is_empty():
        raise InputError("This programme has chosen nobody yet. Run rebuy target with --programme first.")
    if not add_days(events.first_day, -QUIET_DAYS) <= (start := choices["sent"][0]) <= events.last_day:
        raise InputError(
            f"This log runs from {events.first_day} to {events.last_day}, and the programme's first send is of "
            f"{start}. Export all orders from that day on."
        )
    if "merchant_id" not in events.account.files[0].columns and choices["merchant_id"].n_unique() > 1:
        raise InputError(
            "The programme has merchants, but this log has none. Name them with --column merchant_id=HEADER."
        )
    choices = choices.filter(pl.col("sent") <= events.last_day).with_row_index("choice")
    keys, wait = choices.select("choice", "sent", *PAIR), (pl.col("day") - pl.col("sent")).dt.total_days()

    def since(rows: pl.DataFrame) -> pl.DataFrame:
        later = daily_orders(rows).join(keys, on=PAIR).filter(wait >= 0).group_by("choice")
        return later.agg(
            came=(wait < horizon).any().cast(pl.Float64),
            spend=pl.col("spend").filter(wait < horizon).sum(),
            all_orders=pl.len().cast(pl.Float64),
            all_spend=pl.sum("spend"),
        )

    return choices.join(pl.concat(events.log.map(since)), on="choice", how="left", maintain_order="left").with_columns(
        pl.col("came", "spend", "all_orders", "all_spend").fill_null(0),
        days=(events.last_day - pl.col("sent")).dt.total_days() + 1,
        is_first=pl.col("buyer_id").is_first_distinct(),
    )


def pooled(
    programme: Programme, events: Events, cost: float | None, margin: float | None, effect: float
) -> dict[str, Any]:
    if not 0 < effect < 1:
        raise InputError(f"--effect is {effect}. Give a fraction, such as 0.02 for two points.")
    choices, horizon = what_followed(programme, events), programme.horizon
    firsts, notes = choices.filter("is_first"), []
    groups = {"contacted": firsts.filter(group="contact"), "holdout": firsts.filter(group="holdout")}
    found: dict[str, Any] = {
        "sends": choices["send"].n_unique(),
        "horizon": horizon,
        "horizon_open": bool((firsts["days"] < horizon).any()),
        "sent": str(firsts["sent"][0]),
        "until": str(events.last_day),
        **{name: {"buyers": len(rows), "repeaters": int(rows["came"].sum())} for name, rows in groups.items()},
        **dict.fromkeys(
            ("effect", "effect_at_any_look", "unadjusted_effect", "revenue_effect", "incremental", "to_detect")
        ),
    }
    if found["horizon_open"]:
        notes.append(
            f"{(firsts['days'] < horizon).sum():,} buyers have not had all {horizon} days: the effect is that so far."
        )
    if not firsts["all_orders"].sum():
        notes.append("No chosen buyer has ordered in this log. Check that it writes buyers as the first log did.")
    if min(map(len, groups.values())) < 2:
        return found | {"notes": [*notes, "One side has too few buyers to measure an effect."]}

    is_contact, came = (firsts["group"] == "contact").to_numpy(), firsts["came"].to_numpy()
    passed = pl.col("days") / horizon
    chance = firsts.select(1 - (1 - pl.col("probability")) ** passed.clip(0, 1) ** RETURN_CURVE_POWER).to_series()
    rate = effects.adjusted_rate_difference(came, chance.to_numpy(), is_contact)

    def difference(name: str, expected: str, share: pl.Expr) -> Interval | None:
        before = firsts.select(pl.coalesce(expected, "probability") * share).to_series().to_numpy()
        values = effects.adjusted(firsts[name].to_numpy(), before, is_contact)
        return effects.mean_difference(values[is_contact], values[~is_contact]) if firsts[name].sum() else None

    orders, revenue = (
        difference("all_orders", "expected_orders", passed),
        difference("all_spend", "expected_revenue", passed),
    )
    in_horizon, count = difference("spend", "expected_revenue", passed.clip(0, 1)), int(is_contact.sum())
    given = [send["options"] for send in programme.sends]
    margin = margin or next((each["margin"] for each in reversed(given) if each.get("margin")), None)
    coupons, profits = choices.filter(group="contact"), {}
    costs = pl.Series([float(each.get("cost") or 0) if cost is None else float(cost) for each in given])[
        coupons["send"]
    ]
    for when, paid in (("sent", costs.sum()), ("used", (costs * coupons["came"]).sum())):
        profits[f"profit_if_paid_when_{when}"] = _scaled(orders, count * margin, float(paid)) if margin else None
    notes.append("Only the interval for weekly looks allows for looking again and again; the others are for one look.")
    return found | {
        "effect": asdict(rate),
        "effect_at_any_look": asdict(effects.for_repeated_looks(rate, len(firsts))),
        "unadjusted_effect": asdict(effects.rate_difference(came[is_contact], came[~is_contact])),
        "revenue_effect": _scaled(in_horizon, 1),
        "incremental": {"orders": _scaled(orders, count), "revenue": _scaled(revenue, count), **profits},
        "to_detect": {"effect": effect, **_still_needed(firsts, choices, rate, effect)},
        "notes": notes,
    }


def _scaled(interval: Interval | None, factor: float, less: float = 0) -> dict[str, float] | None:
    return {name: factor * value - less for name, value in asdict(interval).items()} if interval else None


def _still_needed(firsts: pl.DataFrame, choices: pl.DataFrame, rate: Interval, effect: float) -> dict[str, int | None]:
    """For four programmes in five to show the effect under weekly looks, at the recent pace of first choices."""
    deviation = (rate.high - rate.low) / (2 * Z_95) * len(firsts) ** 0.5
    needed = effects.NARROWEST_AT
    for _ in range(5):  # the bar itself moves a little with the number of buyers
        needed = ceil(((effects.repeated_looks_z(needed) + Z_POWER) * deviation / effect) ** 2)
    more, latest = max(0, needed - len(firsts)), choices["sent"][-1]
    recent = firsts.filter(pl.col("sent") > add_days(latest, -RECENT_DAYS))
    a_week = 7 * len(recent) / min(RECENT_DAYS, (latest - choices["sent"][0]).days + 7)
    return {"more_buyers": more, "more_weeks": ceil(more / a_week) if a_week else None if more else 0}
