"""Commands about campaigns: target, outcome and uplift."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rebuy.cli.app import command
from rebuy.cli.campaign_summaries import campaign_summary, outcome_summary, programme_summary, uplift_summary
from rebuy.cli.console import say
from rebuy.cli.flags import Force, JsonFlag, Logs, Reading, Seed, comma_separated
from rebuy.support.errors import InputError

Cost = Annotated[float | None, Option(metavar="MONEY", min=0, help="A coupon's cost.")]
Margin = Annotated[float | None, Option(metavar="MONEY", min=0, help="Money earned on an order, before the coupon.")]


@command
def target(
    run_dir: Annotated[Path, Argument(help="The folder of a forecast or a run.")],
    top: Annotated[int | None, Option(metavar="N", help="Take N buyers, holdout included.")] = None,
    budget: Annotated[
        float | None, Option(metavar="MONEY", help="Or contact as many as this pays for at --cost.")
    ] = None,
    cost: Cost = None,
    margin: Margin = None,
    uplift: Annotated[
        float | None, Option(metavar="FRACTION", help="Assumed rise in the repeat rate. Default: 0.02, two points.")
    ] = None,
    merchant: Annotated[str | None, Option(metavar="ID", help="Only this merchant's buyers.")] = None,
    holdout: Annotated[float, Option(metavar="FRACTION", help="Share left uncontacted, to measure the effect.")] = 0.2,
    seed: Seed = 0,
    include_returned: Annotated[
        bool, Option("--include-returned", help="Keep those who have already come back.")
    ] = False,
    force: Force = False,
    programme: Annotated[Path | None, Option(metavar="DIR", help="Keeps one holdout across all your sends.")] = None,
    sent: Annotated[str | None, Option(metavar="DAY", help="When it goes out. Default: the day after the log.")] = None,
    rest: Annotated[
        int | None, Option(metavar="DAYS", help="Before a buyer is chosen again. Default: the horizon.")
    ] = None,
    by: Annotated[
        str, Option(metavar="NAME", help="Who comes first: likely, unlikely, revenue, risk or uplift.")
    ] = "likely",
    stage: Annotated[str | None, Option(metavar="A,B", help="Only these of new, active, at-risk and lapsed.")] = None,
    explore: Annotated[float, Option(metavar="FRACTION", help="Share drawn at random, to learn uplift from.")] = 0.0,
    format: Annotated[str | None, Option(metavar="TOOL", help="klaviyo or mailchimp: ready to upload.")] = None,
) -> None:
    """Write a list to contact, and a random holdout to measure it against."""
    options = {name: value for name, value in locals().items() if value is not None}
    options["stage"] = comma_separated(stage)
    from rebuy.campaigns import targeting

    say(campaign_summary(targeting.target(**options), run_dir, uplift is not None, programme))


@command
def outcome(
    run_dir: Annotated[Path, Argument(metavar="DIR", help="The folder of a programme, or of a run.")],
    logs: Logs,
    reading: Reading,
    sent: Annotated[
        str | None, Option(metavar="DAY", help="When a run's list went out. Default: as given to target.")
    ] = None,
    cost: Cost = None,
    margin: Margin = None,
    effect: Annotated[float, Option(metavar="FRACTION", help="The effect for which to count the weeks needed.")] = 0.02,
    as_json: JsonFlag = False,
) -> None:
    """On a later log, measure what your sends changed."""
    from rebuy.campaigns import outcome
    from rebuy.campaigns.programme import Programme
    from rebuy.campaigns.run_folder import RunRecord

    is_pooled = Programme.is_in(run_dir)
    events = reading.read(logs, (Programme if is_pooled else RunRecord).read(run_dir).read_options)
    found = outcome.outcome(run_dir, events, sent, cost=cost, margin=margin, effect=effect)
    print(json.dumps(found, indent=2) if as_json else (programme_summary if is_pooled else outcome_summary)(found))


@command
def uplift(
    reading: Reading,
    programme_dir: Annotated[Path | None, Argument(help="A programme; or give --table.")] = None,
    logs: Annotated[list[str] | None, Argument(metavar="LOG...", help="The orders since its first send.")] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="A randomised experiment, a row for each person.")
    ] = None,
    treatment: Annotated[str | None, Option(metavar="COLUMN", help="The table's column of 1s and 0s.")] = None,
    outcome: Annotated[str | None, Option(metavar="COLUMN", help="The table's outcome: yes/no, or a number.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="A,B", help="Columns that were filled in afterwards.")] = None,
    seed: Seed = 0,
    out: Annotated[Path, Option(metavar="DIR", help="Where a table's results go.")] = Path("rebuy-uplift"),
    as_json: JsonFlag = False,
) -> None:
    """Learn whom a send persuades, from a programme or any randomised experiment."""
    import polars as pl

    from rebuy.campaigns.learning import experiment_of, save_uplift
    from rebuy.campaigns.programme import Programme
    from rebuy.models.uplift import UpliftModel
    from rebuy.pipeline.datasets import experiment
    from rebuy.report.comparison import qini_chart
    from rebuy.support.outputs import updating, write_json

    if programme_dir and logs and not table:
        programme, out = Programme.read(programme_dir), programme_dir
        data = experiment_of(programme, reading.read(logs, programme.read_options))
    elif table and treatment and outcome and not programme_dir:
        data = experiment(table, treatment, outcome, comma_separated(",".join(ignore or [])), reading.decimal)
    else:
        raise InputError("Give either PROGRAMME_DIR and LOG, or --table FILE --treatment COLUMN --outcome COLUMN.")
    model = UpliftModel(seed).fit(*data)
    with updating(out) as folder:
        write_json(folder / "uplift.json", model.metrics)
        (folder / "qini.png").write_bytes(qini_chart(pl.DataFrame(model.metrics["curve"])))
        if programme_dir:
            save_uplift(model, folder)
        else:
            pl.DataFrame({"uplift": model.cross_fitted_}).with_row_index("row", 1).write_csv(folder / "uplift.csv")
    print(json.dumps(model.metrics, indent=2) if as_json else uplift_summary(model.metrics, out))
