"""Choosing whom to contact, and whom to hold out so that the effect can be measured."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from rebuy.campaigns.economics import Economics, economics, smallest_detectable_effect
from rebuy.campaigns.run_folder import RunRecord, read_scores, refuse_to_lose_assignment, write_assignment
from rebuy.reading.events import PAIR
from rebuy.support.errors import InputError, listing
from rebuy.support.outputs import updating
from rebuy.support.progress import logger
from rebuy.support.spreadsheets import write_for_spreadsheet


@dataclass(frozen=True)
class Campaign:
    contact: pl.DataFrame
    holdout: pl.DataFrame
    left_out: dict[str, int]
    """Pairs that were not considered, by reason."""
    would_return_anyway: float
    smallest_detectable_effect: float | None
    economics: Economics | None
    """Given both a cost and a margin."""


def target(
    run_dir: str | os.PathLike[str],
    *,
    top: int | None = None,
    budget: float | None = None,
    cost: float | None = None,
    margin: float | None = None,
    uplift: float = 0.02,
    merchant: str | None = None,
    holdout: float = 0.2,
    seed: int = 0,
    include_returned: bool = False,
    force: bool = False,
) -> Campaign:
    """Write `contact.csv`, `holdout.csv` and `assignment.json` into a run's folder. Each buyer appears once.

    Args:
        run_dir: The run's folder.
        top: How many of the likeliest buyers to take, holdout included.
        budget: Or what there is to spend; it buys `budget / cost` contacts, and the holdout comes on top.
        cost: A coupon's cost.
        margin: The profit on a repeat, before the coupon.
        uplift: The assumed rise in the repeat rate: 0.02 is two points.
        merchant: Only this merchant's new buyers.
        holdout: The share left uncontacted, drawn at random.
        seed: Fixes that draw.
        include_returned: Keep pairs that have already come back.
        force: Replace an earlier assignment.

    >>> campaign = rebuy.target("november", top=50)
    >>> len(campaign.contact), len(campaign.holdout)
    (40, 10)
    """
    options = {name: value for name, value in locals().items() if name not in ("run_dir", "force")}
    wanted, folder = _pool_size(top, budget, cost, margin, uplift, holdout), Path(run_dir)
    RunRecord.read(folder)  # before the lock, which would create a mistyped folder
    with updating(folder) as staging:
        refuse_to_lose_assignment(folder, force)
        record = RunRecord.read(folder)
        eligible, left_out = _eligible(read_scores(folder), record, merchant, include_returned)
        if len(eligible) < wanted:
            logger.warning(f"Only {len(eligible):,} buyers are eligible, so all of them are taken.")
        if record.verdict == "unclear":
            logger.warning(
                "This run's ranking could not be told from chance, so the list may be no better than a random one."
            )
        assigned = draw_holdout(eligible.head(wanted), holdout, seed)
        contact, held = (
            assigned.filter(group=name).select(*PAIR, "probability", "rank") for name in ("contact", "holdout")
        )
        write_for_spreadsheet(contact, staging / "contact.csv")
        write_for_spreadsheet(held, staging / "holdout.csv")
        write_assignment(staging, assigned, options)
    if cost is not None and margin is not None and margin <= cost:
        logger.warning(
            f"--margin {margin:g} is no more than a coupon's cost. It is money earned on an order, not a share."
        )
    anyway = float(contact["probability"].sum())
    rate = anyway / len(contact)
    money = None if cost is None or margin is None else economics(len(contact), rate, cost, margin, uplift)
    return Campaign(contact, held, left_out, anyway, smallest_detectable_effect(rate, len(contact), len(held)), money)


def draw_holdout(buyers: pl.DataFrame, share: float, seed: int) -> pl.DataFrame:
    held = min(round(share * len(buyers)), len(buyers) - 1)
    is_held = np.random.default_rng(seed).permutation(len(buyers)) < held
    return buyers.with_columns(group=pl.Series(np.where(is_held, "holdout", "contact")))


def _pool_size(
    top: int | None, budget: float | None, cost: float | None, margin: float | None, uplift: float, holdout: float
) -> int:
    for name, value in (("top", top), ("budget", budget), ("cost", cost), ("margin", margin)):
        if value is not None and not 0 < value < 1e15:
            raise InputError(f"--{name} is {value}. Give a number above 0.")
    for name, share in (("holdout", holdout), ("uplift", uplift)):
        if not 0 <= share < 1:
            raise InputError(f"--{name} is {share}. Give a fraction from 0 to below 1, such as 0.05 for 5%.")
    if top is not None and budget is None:
        return top
    if top is not None or budget is None or cost is None:
        raise InputError("Say how many to contact: either --top N, or --budget with --cost.")
    contacts = math.floor(budget / cost + 1e-9)
    if not contacts:
        raise InputError(f"A budget of {budget:g} does not cover one coupon of {cost:g}. Raise --budget.")
    pool = round(contacts / (1 - holdout))
    return pool if pool - round(holdout * pool) <= contacts else pool - 1


def _eligible(
    scores: pl.DataFrame, record: RunRecord, merchant: str | None, include_returned: bool
) -> tuple[pl.DataFrame, dict[str, int]]:
    if merchant is not None:
        if merchant not in scores["merchant_id"]:
            known = listing(scores["merchant_id"].unique(maintain_order=True), 8)
            raise InputError(f"No scored pair is at the merchant {merchant!r}. The merchants are: {known}.")
        scores = scores.filter(merchant_id=merchant)
    rules = {
        "already returned": pl.col("returned").eq_missing(1) & (not include_returned),
        "refused marketing": pl.col("buyer_id").is_in(record.refused_marketing),
        "the same buyer at another merchant": ~pl.col("buyer_id").is_first_distinct(),
    }
    left_out = {}
    for reason, rule in rules.items():
        before, scores = len(scores), scores.filter(~rule)
        if before > len(scores):
            left_out[reason] = before - len(scores)
    if scores.is_empty():
        raise InputError(
            f"Nobody is left to contact: {listing(left_out)}. --include-returned keeps those who came back."
        )
    return scores, left_out
