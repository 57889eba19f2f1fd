"""Commands that train or apply a model: forecast, run, score and demo."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rebuy.cli.app import command
from rebuy.cli.console import say
from rebuy.cli.flags import AsOf, Engine, Features, Force, Horizon, Learning, Logs, Reading, Seed, WindowFlag
from rebuy.cli.summaries import forecast_summary, run_summary
from rebuy.forecasting.registry import AUTO, MODELS
from rebuy.support.errors import InputError, require_choice

if TYPE_CHECKING:
    from rebuy.pipeline.model import RepeatBuyerModel
    from rebuy.reading.events import Events

RunFolder = Annotated[Path, Option(metavar="DIR", help="Where the results go.")]
DEFAULT_OUT = Path("rebuy-out")


@command
def forecast(
    logs: Logs,
    reading: Reading,
    engine: Engine,
    as_of: AsOf = None,
    horizon: Annotated[
        int | None, Option(metavar="DAYS", help="How far to look ahead. Default: 90, or what the log allows.")
    ] = None,
    who: Annotated[str, Option(metavar="NAME", help="all, or new for customers with one recent order.")] = "all",
    seed: Seed = 0,
    out: RunFolder = DEFAULT_OUT,
    force: Force = False,
) -> None:
    """Forecast every customer: whether they will order, when, for how much, and what."""
    from rebuy.pipeline import run
    from rebuy.pipeline.model import CustomerModel

    model = CustomerModel(horizon, who=who, seed=seed)
    metrics = run.forecast(engine.read(logs, reading), out, as_of=as_of, model=model, force=force)
    say(forecast_summary(metrics, out, model.fitted_.recipe.shape.is_marketplace))


@command
def run(
    logs: Logs,
    reading: Reading,
    learning: Learning,
    features: Features,
    engine: Engine,
    window: WindowFlag = None,
    horizon: Horizon = None,
    model: Annotated[str, Option(metavar="NAME", help=f"{AUTO}, {', '.join(MODELS)}.")] = "auto",
    time_limit: Annotated[
        str | None, Option(metavar="TIME", help="Such as 90s, 20m or 4h. Training stops then.")
    ] = None,
    out: RunFolder = DEFAULT_OUT,
    force: Force = False,
) -> None:
    """Learn from a log's earlier cohorts, and score the new buyers of a window."""
    from rebuy.pipeline.model import RepeatBuyerModel

    untrained = RepeatBuyerModel(
        horizon, model=model, time_limit=time_limit, features=features.given(), **learning.given()
    )
    _run(engine.read(logs, reading), out, window, untrained, force)


@command
def score(
    model_dir: Annotated[Path, Argument(help="A saved model, or the folder of a run.")],
    logs: Logs,
    reading: Reading,
    engine: Engine,
    out: Annotated[Path, Option(metavar="FILE", help="Where the scores go: .csv or .parquet.")],
    window: WindowFlag = None,
    as_of: AsOf = None,
    submission: Annotated[
        bool, Option("--submission", help="For a Tmall folder, write prediction.csv's form.")
    ] = False,
) -> None:
    """Score a newer log with a saved model."""
    from rebuy.pipeline.model import load, scores_of
    from rebuy.pipeline.run_files import is_submission, write_submission
    from rebuy.pipeline.scoring import write_scores
    from rebuy.support.outputs import replacing

    model = load(model_dir)
    if out.suffix.lower() in (".xlsx", *[".parquet"] * submission):
        raise InputError(f"These scores cannot be written as {out.suffix}. End --out in .csv.")
    if out.is_dir() or any(Path(log).resolve() == out.resolve() for log in logs):
        raise InputError(f"--out {out} is a folder or the log itself. Name a new file, such as scores.csv.")
    with replacing(out) as staged:
        events = engine.read(logs, reading, model.fitted_.provenance["input"]["options"])
        if submission and (
            window or model.fitted_.who or events.pairs is None or not is_submission(events.account, events.pairs)
        ):
            raise InputError("--submission needs a Tmall folder with its test file, and no --window.")
        pairs = len(write_scores(scores_of(model, events, window, as_of), staged))
        if submission and events.pairs is not None:
            write_submission(staged, staged, events.pairs)
    say(f"Scored {pairs:,} {'pairs' if model.fitted_.recipe.shape.is_marketplace else 'customers'} into {out}.")


@command
def demo(
    name: Annotated[
        str, Argument(help="marketplace (simulated), or grocery (real, from the [demo] extra).")
    ] = "marketplace",
    out: RunFolder = DEFAULT_OUT,
    force: Force = False,
) -> None:
    """Try rebuy without a log of your own."""
    from rebuy.pipeline.demo import grocery, marketplace
    from rebuy.pipeline.model import RepeatBuyerModel

    demos = {"marketplace": marketplace, "grocery": grocery}
    require_choice("demo", name, demos)
    chosen = demos[name]()
    say(chosen.about)
    chosen.events.account.caption = chosen.about
    _run(chosen.events, out, chosen.window, RepeatBuyerModel(chosen.horizon), force)


def _run(events: "Events", out: Path, window: str | None, model: "RepeatBuyerModel", force: bool) -> None:
    from rebuy.pipeline import run

    say(run_summary(run.run(events, out, window=window, model=model, force=force), out))
