"""Choosing whom to contact, and whom to hold out so that the effect can be measured."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from rebuy.campaigns.choosing import FACTS, eligible, in_order, with_facts, with_random_share
from rebuy.campaigns.economics import Economics, economics, smallest_detectable_effect
from rebuy.campaigns.lists import as_list, with_people
from rebuy.campaigns.programme import Programme
from rebuy.campaigns.request import Folder, Request
from rebuy.campaigns.run_folder import (
    CAMPAIGN_FILES,
    RUN,
    RunRecord,
    archive_assignment,
    read_assignment,
    read_scores,
    write_assignment,
)
from rebuy.cohorts.window import DayLike
from rebuy.support.errors import InputError, listing
from rebuy.support.outputs import updating
from rebuy.support.progress import logger
from rebuy.support.spreadsheets import write_for_spreadsheet

USUAL_HOLDOUT = 0.2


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
    run_dir: Folder,
    *,
    top: int | None = None,
    budget: float | None = None,
    cost: float | None = None,
    margin: float | None = None,
    uplift: float = 0.02,
    merchant: str | None = None,
    holdout: float = USUAL_HOLDOUT,
    seed: int = 0,
    include_returned: bool = False,
    force: bool = False,
    programme: Folder | None = None,
    sent: DayLike | None = None,
    rest: int | None = None,
    by: str = "likely",
    stage: str | Sequence[str] | None = None,
    explore: float = 0.0,
    format: str | None = None,
) -> Campaign:
    """Write `contact.csv`, `holdout.csv` and `assignment.json` into a run's folder. Each buyer appears once.

    Args:
        run_dir: The run's folder.
        top: How many buyers to take, holdout included.
        budget: Or what there is to spend; it buys `budget / cost` contacts, and the holdout comes on top.
        cost: A coupon's cost.
        margin: The profit on a repeat, before the coupon.
        uplift: The assumed rise in the repeat rate: 0.02 is two points.
        merchant: Only this merchant's new buyers.
        holdout: The share left uncontacted, drawn at random.
        seed: Fixes that draw.
        include_returned: Keep pairs that have already come back.
        force: Archive and replace an earlier assignment.
        programme: A folder that keeps one holdout across all sends. Its first send fixes `holdout` and `seed`.
        sent: The day on which the list goes out. By default the day after the scored log ends.
        rest: Days for which a programme does not choose a buyer again. By default the horizon.
        by: Who comes first: `likely`, `unlikely`, `revenue`, `risk` or `uplift`.
        stage: Only customers at these stages of a forecast.
        explore: The share that is drawn at random from all who are eligible, so that uplift can be learnt.
        format: `klaviyo` or `mailchimp`, for lists that are ready to upload.

    >>> campaign = rebuy.target("november", top=50)
    >>> len(campaign.contact), len(campaign.holdout)
    (40, 10)
    """
    asked = Request(**{name: value for name, value in locals().items() if name not in ("run_dir", "force")})
    folder = Path(run_dir)
    RunRecord.read(folder)  # before the lock, which would create a mistyped folder
    if programme and (Path(programme) / RUN).exists():
        raise InputError(
            f"{programme} is a run's folder, which the next run replaces. Give --programme a folder of its own."
        )
    # Both folders are written aside before either is replaced.
    with (
        updating(folder, CAMPAIGN_FILES) as staging,
        updating(Path(programme)) if programme else nullcontext() as programme_staging,
    ):
        archive_assignment(folder, staging, force)
        record = RunRecord.read(folder)
        day = asked.day(record)
        options = vars(asked) | {"sent": str(day) if sent or programme else None, "stage": asked.stages}
        if programme and programme_staging:
            run = f"{record.window}, {record.horizon} days, log to {record.log_end}"
            standing = _programme(Path(programme), record, holdout, seed).before(day, run, force)
            resting = standing.resting(day, standing.horizon if rest is None else rest)
            queue, left_out = _queue(folder, record, asked, asked.pool_size(standing.holdout), resting)
            queue = queue.with_columns(standing.sides(queue["buyer_id"]))
            is_paid_for = (pl.col("group") == "contact").cum_sum() <= asked.paid_for
            chosen = queue.head(top) if top else queue.filter(is_paid_for)
            standing.with_send(chosen, day, run, options).write(programme_staging)
        else:
            queue, left_out = _queue(folder, record, asked, wanted := asked.pool_size(holdout), [])
            chosen = draw_holdout(queue.head(wanted), holdout, seed)
        _warn(record, read_assignment(folder) if force else None, chosen, cost, margin)
        contact, held = (chosen.filter(group=name) for name in ("contact", "holdout"))
        lists = as_list(contact, format, day), as_list(held, format, day)
        for rows, name in zip(lists, ("contact.csv", "holdout.csv"), strict=True):
            write_for_spreadsheet(rows, staging / name)
        write_assignment(staging, chosen, options)
    anyway = float(contact["probability"].sum())
    rate = anyway / max(len(contact), 1)
    money = None if cost is None or margin is None else economics(len(contact), rate, cost, margin, uplift)
    return Campaign(*lists, left_out, anyway, smallest_detectable_effect(rate, len(contact), len(held)), money)


def _queue(
    folder: Path, record: RunRecord, asked: Request, wanted: int, resting: list[str]
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The eligible buyers in the order in which they are taken, and how many were left out for each reason."""
    scores = with_facts(read_scores(folder), record.window.end)
    rules = {"already returned": pl.col("returned").eq_missing(1) & (not asked.include_returned)}
    if asked.format:
        scores = with_people(scores, folder)
        rules["without an email"] = pl.col("email").is_null()
        rules["with another buyer's email"] = pl.col("buyer_id") != pl.col("buyer_id").min().over("email")
    rules["resting after an earlier send"] = pl.col("buyer_id").is_in(resting)
    if asked.programme and asked.by == "uplift":
        scores = _with_uplift(scores, Path(asked.programme), asked.cost, asked.margin)
    scores = in_order(scores, asked.by, record.horizon)
    everyone, left_out = eligible(scores, record, asked.merchant, asked.stages, rules)
    ranked = everyone.drop_nulls("uplift") if asked.by == "uplift" else everyone
    if len(ranked) < len(everyone):
        left_out["unlike those tested, or not expected to gain enough"] = len(everyone) - len(ranked)
    queue = with_random_share(ranked, everyone, wanted, asked.explore, asked.seed + asked.day(record).toordinal())
    if 0 < len(queue) < wanted:
        logger.warning(f"Only {len(queue):,} buyers are eligible, so all of them are taken.")
    return queue, left_out


def _programme(folder: Path, record: RunRecord, holdout: float, seed: int) -> Programme:
    if not Programme.is_in(folder):
        if not holdout:
            raise InputError("A programme measures its effect against a holdout. Give a --holdout above 0.")
        return Programme(holdout, seed, record.horizon, record.read_options)
    programme = Programme.read(folder)
    if holdout not in (programme.holdout, USUAL_HOLDOUT):
        raise InputError(
            f"This programme holds out {programme.holdout:g}, and nobody changes sides. Leave --holdout out, or start "
            "another --programme."
        )
    if record.horizon != programme.horizon:
        logger.warning(f"This run looks {record.horizon} days ahead; the programme still measures {programme.horizon}.")
    return replace(programme, read_options=record.read_options)


def _with_uplift(scores: pl.DataFrame, programme: Path, cost: float | None, margin: float | None) -> pl.DataFrame:
    """Empty for those unlike the buyers who were tested, and for those on whom a coupon is not expected to pay."""
    from rebuy.campaigns.learning import load_uplift

    model = load_uplift(programme)
    if model.metrics["verdict"] != "useful":
        logger.warning("The uplift model could not be told from random targeting, so this list may be no better.")
    facts = scores.select(FACTS)
    gain = np.where(model.covers(facts), model.uplift(facts), np.nan)
    pays = gain * (margin or 1) > (scores["probability"].to_numpy() + gain) * ((cost or 0) if margin else 0)
    return scores.with_columns(uplift=pl.Series(np.where(pays & (gain > 0), gain, np.nan), nan_to_null=True))


def _warn(
    record: RunRecord, replaced: pl.DataFrame | None, chosen: pl.DataFrame, cost: float | None, margin: float | None
) -> None:
    if record.verdict == "unclear":
        logger.warning(
            "This run's ranking could not be told from chance, so the list may be no better than a random one."
        )
    if cost is not None and margin is not None and margin <= cost:
        logger.warning(
            f"--margin {margin:g} is no more than a coupon's cost. It is money earned on an order, not a share."
        )
    if replaced is not None and len(earlier := replaced.filter(group="contact")):
        again = chosen.join(earlier, on="buyer_id", how="semi")
        logger.warning(
            f"The earlier assignment is archived. If it went out, {len(earlier):,} buyers were already contacted. "
            f"{len(again):,} of them are chosen again, {len(again.filter(group='holdout')):,} for the holdout"
            + (f": {listing(again['buyer_id'], 5)}." if len(again) else ".")
        )


def draw_holdout(buyers: pl.DataFrame, share: float, seed: int) -> pl.DataFrame:
    held = min(round(share * len(buyers)), len(buyers) - 1)
    is_held = np.random.default_rng(seed).permutation(len(buyers)) < held
    return buyers.with_columns(group=pl.Series(np.where(is_held, "holdout", "contact"), dtype=pl.String))
