"""What a later log shows: how the scores held up, and what the campaign changed."""

import os
from dataclasses import asdict
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from rebuy.campaigns.effects import mean_difference, rate_difference
from rebuy.campaigns.pooling import QUIET_DAYS, pooled
from rebuy.campaigns.programme import Programme
from rebuy.campaigns.run_folder import RunRecord, assignment_options, read_assignment, read_scores
from rebuy.cohorts.window import Window
from rebuy.evaluation.auc import Auc
from rebuy.evaluation.metrics import figures
from rebuy.reading.events import DAY, IS_PURCHASE, PAIR, Events
from rebuy.support.errors import InputError

SMALL_GROUP, FEW_REPEATERS = 100, 10


def outcome(
    run_dir: str | os.PathLike[str],
    events: Events,
    sent: date | str | None = None,
    *,
    cost: float | None = None,
    margin: float | None = None,
    effect: float = 0.02,
) -> dict[str, Any]:
    """Judge a run and its campaign, or a whole programme, on a later log. Returns what `rebuy outcome --json` prints.

    Args:
        run_dir: The run's folder, or the programme's.
        events: The later log, from `read_events`.
        sent: The day the campaign went out; by default that given to `target`, or the day after the scored log ended.
            The effect is counted from then to the end of the horizon, or for a whole one if under a third was left.
        cost: For a programme's profit, a coupon's cost. By default the last that was given to `target`.
        margin: Likewise, the profit on an order before the coupon.
        effect: For a programme, the effect for which to work out the weeks still needed.

    >>> rebuy.outcome("november", rebuy.read_events("later-orders.csv"))["horizon_open"]
    False
    """
    folder = Path(run_dir)
    if Programme.is_in(folder):
        if sent is not None:
            raise InputError("A programme has recorded the day of each send. Leave --sent out.")
        return pooled(Programme.read(folder), events, cost, margin, effect)
    record, assigned, notes = RunRecord.read(folder), read_assignment(folder), list[str]()
    scores, sent = _scores(folder, assigned, notes), sent or assignment_options(folder).get("sent")
    pairs = pl.concat([scores.select(PAIR), assigned.select(PAIR)])
    horizon = Window.ending(record.window.end + timedelta(record.horizon), record.horizon)
    period = _period(record, horizon, sent) if len(assigned) else horizon
    if events.last_day < period.start or events.first_day > period.end:
        raise InputError(
            f"This log runs from {events.first_day} to {events.last_day}, but the outcome lies in {period}. "
            "Export the orders of those days, or check --sent."
        )
    if "merchant_id" not in events.account.files[0].columns and pairs["merchant_id"].n_unique() > 1:
        raise InputError("The run had merchants, but this log has none. Name them with --column merchant_id=HEADER.")
    later = pl.concat(
        events.log.map(
            lambda rows: rows.filter(IS_PURCHASE).join(pairs, on=PAIR, how="semi").select(*PAIR, "amount", day=DAY)
        )
    )

    is_open = events.last_day < period.end
    if is_open:
        notes.append(
            f"The horizon is still open: the log ends on {events.last_day}, and the horizon on {period.end}. "
            "Rates will rise."
        )
    if (events.first_day - min(period.start, record.log_end + timedelta(1))).days > QUIET_DAYS:
        notes.append(f"The log starts only on {events.first_day}, so earlier repeats are missing.")
    if later.is_empty():
        notes.append("No scored buyer is in this log. Check that it writes buyers as the first log did.")
    untouched = scores.join(assigned.filter(group="contact"), on="buyer_id", how="anti")
    if len(assigned) and untouched["returned"].sum():
        notes.append("The uncontacted include those left out for having returned, which lifts their actual rate.")
    in_horizon = later
    if "horizon_end" in scores.columns:  # each new customer has their own
        in_horizon = later.join(scores, on=PAIR).filter(pl.col("day") <= pl.col("horizon_end"))
    return {
        "window": str(record.window),
        "horizon": record.horizon,
        "horizon_open": is_open,
        "sent": str(period.start) if len(assigned) else None,
        "until": str(min(period.end, events.last_day)) if len(assigned) else None,
        "model": _realised(_with_returns(untouched, in_horizon, horizon)),
        **_effects(_with_returns(assigned, later, period), events.log.has("amount"), notes),
        "notes": notes,
    }


def _scores(folder: Path, assigned: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """They judge the ranking only. A campaign's effect rests on its assignment, whatever has become of them."""
    try:
        scores = read_scores(folder)
    except InputError:
        if assigned.is_empty():
            raise
        scores = assigned.clear().select(*PAIR, probability=pl.lit(0.0), returned=pl.lit(0))
    if len(assigned.join(scores, on=PAIR, how="anti")):
        notes.append("scores.csv has changed since the list was made, so the ranking is not judged. The effect holds.")
        return scores.clear()
    return scores


def _period(record: RunRecord, horizon: Window, sent: date | str | None) -> Window:
    try:
        start = (
            max(record.log_end + timedelta(1), horizon.start) if sent is None else date.fromisoformat(str(sent)[:10])
        )
    except ValueError:
        raise InputError(f"--sent {sent} is not a date. Write it as 2025-12-05.") from None
    if start <= record.window.end:
        raise InputError(f"--sent {start} is not after the window {record.window}. Give the day the campaign went out.")
    has_time = 3 * ((horizon.end - start).days + 1) >= record.horizon
    return Window(start, horizon.end if has_time else start + timedelta(record.horizon - 1))


def _with_returns(pairs: pl.DataFrame, purchases: pl.DataFrame, period: Window) -> pl.DataFrame:
    within = purchases.filter(pl.col("day").is_between(period.start, period.end))
    spent = within.group_by(PAIR).agg(revenue=pl.col("amount").sum(), came=1)
    return pairs.join(spent, on=PAIR, how="left", maintain_order="left").with_columns(
        pl.col("revenue", "came").fill_null(0)
    )


def _realised(pairs: pl.DataFrame) -> dict[str, Any]:
    y, probability = (
        (pairs["came"] + pairs["returned"].fill_null(0)).clip(0, 1).to_numpy(),
        pairs["probability"].to_numpy(),
    )
    counts = {"pairs": len(y), "repeaters": int(y.sum())}
    if not 0 < y.sum() < len(y):
        return counts | {"auc": None}
    auc = Auc.of(y, probability, pairs["buyer_id"].rank("dense").to_numpy())
    return {**counts, "actual_rate": float(y.mean()), **figures(y, probability, auc)}


def _effects(assigned: pl.DataFrame, has_money: bool, notes: list[str]) -> dict[str, Any]:
    contact, held = (assigned.filter(group=name) for name in ("contact", "holdout"))
    sizes = {
        name: {"buyers": len(group), "repeaters": int(group["came"].sum())}
        for name, group in (("contacted", contact), ("holdout", held))
    }
    if held.is_empty():
        notes.append(
            "There was no holdout, so no effect can be measured." if len(contact) else "This run has no campaign."
        )
        return {**sizes, "effect": None, "revenue_effect": None}
    if any(size["buyers"] < SMALL_GROUP or size["repeaters"] < FEW_REPEATERS for size in sizes.values()):
        notes.append("The groups are too small to show any but a very large effect.")
    revenue = mean_difference(contact["revenue"].to_numpy(), held["revenue"].to_numpy()) if has_money else None
    effect = rate_difference(contact["came"].to_numpy(), held["came"].to_numpy())
    return {**sizes, "effect": asdict(effect), "revenue_effect": revenue and asdict(revenue)}
