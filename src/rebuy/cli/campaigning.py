"""Commands about a campaign: target and outcome."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rebuy.cli.app import command
from rebuy.cli.campaign_summaries import campaign_summary, outcome_summary
from rebuy.cli.console import say
from rebuy.cli.flags import Force, JsonFlag, Logs, Reading, Seed

RunDir = Annotated[Path, Argument(help="The folder of a run.")]


@command
def target(
    run_dir: RunDir,
    top: Annotated[int | None, Option(metavar="N", help="Take the N likeliest buyers, holdout included.")] = None,
    budget: Annotated[
        float | None, Option(metavar="MONEY", help="Or contact as many as this pays for at --cost.")
    ] = None,
    cost: Annotated[float | None, Option(metavar="MONEY", help="A coupon's cost.")] = None,
    margin: Annotated[
        float | None, Option(metavar="MONEY", help="Money earned on a repeat order, before the coupon.")
    ] = None,
    uplift: Annotated[
        float, Option(metavar="FRACTION", help="Assumed rise in the repeat rate; 0.02 is two points.")
    ] = 0.02,
    merchant: Annotated[str | None, Option(metavar="ID", help="Only this merchant's new buyers.")] = None,
    holdout: Annotated[float, Option(metavar="FRACTION", help="Share left uncontacted, to measure the effect.")] = 0.2,
    seed: Seed = 0,
    include_returned: Annotated[
        bool, Option("--include-returned", help="Keep those who have already come back.")
    ] = False,
    force: Force = False,
) -> None:
    """Write a contact list and a random holdout into a run's folder."""
    options = dict(locals())
    from rebuy.campaigns import targeting

    say(campaign_summary(targeting.target(**options), run_dir))


@command
def outcome(
    run_dir: RunDir,
    logs: Logs,
    reading: Reading,
    sent: Annotated[
        str | None, Option(metavar="DATE", help="When it went out. Default: the day after the scored log.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """On a later log, show how the scores held up and what the campaign changed."""
    from rebuy.campaigns import outcome
    from rebuy.campaigns.run_folder import RunRecord

    found = outcome.outcome(run_dir, reading.read(logs, RunRecord.read(run_dir).read_options), sent)
    print(json.dumps(found, indent=2) if as_json else outcome_summary(found))
