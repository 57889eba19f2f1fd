"""The counterparts of both papers' tables and figures, from any Tmall folder.

python benchmarks/papers.py TMALL_FOLDER OUT_FOLDER [--repeats 10] [--splits 1] [--quick]

V is the vote-stacking paper and W the competition winners'. At full size, with V's ten repeats, this takes days on a
laptop; finished comparisons are kept in OUT_FOLDER, so it can be stopped and started again with the same arguments.
"""

import argparse
import logging
from pathlib import Path

import polars as pl

import rebuy
from rebuy.evaluation.validation import plan_validation
from rebuy.forecasting.registry import new_classifier
from rebuy.pipeline import compare, datasets
from rebuy.pipeline.settings import Settings
from rebuy.pipeline.training import new_head
from rebuy.report.comparison import comparison_chart
from rebuy.report.style import chart, rendered

ENSEMBLES = ["xgboost", "lightgbm", "deepgbm", "stacking", "vote-stacking"]
EMBEDDINGS = [(64, 32, 32), (128, 64, 64), (150, 80, 80), (200, 100, 100), (256, 128, 128)]
PLAIN = {
    "v-table-3": ENSEMBLES,
    "v-table-4": ["svm", "random-forest", "network", "blend", "vote-stacking"],
    "v-figure-8": ["catboost", "deep-catboost", "lstm", "dabigru"],
    "w-figure-4": ["logistic", "ffm", "random-forest", "bagged-forest", "gradient-boosting", "xgboost"],
}
QUICK = {"folds": 2, "epochs": 2, "iterations": 20, "n_estimators": 20}


def main(tmall: Path, out: Path, repeats: int, splits: int, quick: bool) -> None:
    events = rebuy.read_events(tmall)
    data = datasets.from_log(events, None, [Settings(model="vote-stacking")])
    kept = out / f"fits-{len(events)}-{repeats}-{splits}{'-quick' * quick}"
    kept.mkdir(parents=True, exist_ok=True)

    def settings(model: str, balance: str = "none", **params: object) -> Settings:
        small = {key: value for key, value in QUICK.items() if quick and key in new_classifier(model, {}).get_params()}
        return Settings(model=model, balance=balance, params=small | params)

    def fits(chosen: Settings, tag: str = "") -> pl.DataFrame:
        path = kept / f"{chosen.model}-{chosen.balance}{tag}.parquet"
        if not path.exists():
            compare.compare(data, [chosen], repeats, splits).fits.write_parquet(path)
        return pl.read_parquet(path)

    def write(name: str, tables: list[pl.DataFrame]) -> None:
        summary = compare.means_and_variances(pl.concat(tables))
        summary.write_csv(out / f"{name}.csv")
        (out / f"{name}.png").write_bytes(comparison_chart(summary))

    for name, models in PLAIN.items():
        write(name, [fits(settings(model)) for model in models])
    write(
        "v-table-1",
        [
            fits(settings("dabigru", embedding_sizes=sizes), f"-{sizes[0]}").with_columns(model=pl.lit(str(sizes)))
            for sizes in EMBEDDINGS
        ],
    )
    write(
        "v-figure-10",
        [
            fits(settings(model, balance))
            for model in [*ENSEMBLES, "deep-catboost", "dabigru"]
            for balance in ("none", "subtime")
        ],
    )

    with chart(7, 4) as axes:
        for model in ENSEMBLES:
            by_seed = fits(settings(model)).group_by("seed").agg(pl.col("^.*accuracy$").mean()).sort("seed")
            axes.plot(by_seed["seed"] + 1, by_seed["train_accuracy"], "o-", label=model)
        axes.plot(by_seed["seed"] + 1, by_seed["always_no_accuracy"], "k:_", label="always no")
        axes.set(xlabel="Repeat", ylabel="Training accuracy")
        axes.legend()
        (out / "v-figure-9.png").write_bytes(rendered(axes, "png"))

    model = rebuy.RepeatBuyerModel(model="deep-catboost", params=settings("deep-catboost").params)
    model.fit(events).ranking.head(10).write_csv(out / "v-table-2.csv")

    train = plan_validation(data.outcomes, 5, 0).splits[0].train
    blend = new_head(settings("blend", incremental=5)).fit(data.of(train)).classifier_
    steps = pl.DataFrame(blend.history_, {"new_xgboost_auc": float, "blend_auc": float}, orient="row").with_row_index(
        "step"
    )
    steps.write_csv(out / "w-figure-5.csv")
    with chart(6, 3.5) as axes:
        for column in steps.columns[1:]:
            axes.plot(steps["step"], steps[column], "o-", label=column)
        axes.set(xlabel="XGBoost models added", ylabel="Out-of-fold AUC")
        axes.legend()
        (out / "w-figure-5.png").write_bytes(rendered(axes, "png"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tmall", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--splits", type=int, default=1, help="how many of the five folds each repeat is judged on")
    parser.add_argument("--quick", action="store_true", help="tiny models, to see that the script works")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rebuy").setLevel(logging.INFO)
    main(**vars(parser.parse_args()))
