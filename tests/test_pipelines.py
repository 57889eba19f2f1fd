"""For a data team: backtests, their own model, drift."""

import io
import pickle
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from logs import WINDOW, random_log, rebuy
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from rebuy import InputError, RepeatBuyerModel, feature_table, read_events, run, training_table

pytestmark = pytest.mark.usefixtures("ten_cohorts")
PAIR, FEW = ["buyer_id", "merchant_id"], {"families": ["repeats", "money"]}


def test_a_backtest_is_the_run_of_each_earlier_day(log_file):
    flags = ["--window", WINDOW, "--horizon", 30, "--families", "repeats,money"]
    said = rebuy("backtest", log_file, *flags, "--origins", 2, "--models", "auto,logistic,forecast", "--out", "out")
    table, predictions = pl.read_csv(io.StringIO(said.stdout)), pl.read_csv("out/predictions.csv")
    assert table["origin"].to_list() == ["2024-05-19"] * 3 + ["2024-06-02"] * 3 and Path("out/backtest.png").exists()
    events = read_events(log_file)
    scores = RepeatBuyerModel(30, features=FEW).fit(events, WINDOW).score(events, WINDOW)
    last = predictions.filter(origin="2024-06-02", model="auto")
    assert last["probability"].to_list() == pytest.approx(scores["probability"].to_list())
    assert last["label"].to_list() == scores["returned"].to_list()
    assert table["auc"][3] == pytest.approx(roc_auc_score(last["label"], last["probability"]), abs=1e-5)
    assert "fewer --origins" in rebuy("backtest", log_file, "--origins", 99, status=2).stderr


@pytest.mark.parametrize(
    "own", [HistGradientBoostingClassifier(max_iter=20), make_pipeline(StandardScaler(), LinearSVC())]
)
def test_any_classifier_scores_explains_and_pickles_but_is_not_saved(own, log_file):
    events, model = (
        read_events(log_file),
        RepeatBuyerModel(30, model=own, features={"families": ["earlier-cohorts"]}, top_k=10),
    )
    assert run(events, "out", window=WINDOW, model=model)["model"] == "custom" and not Path("out/model").exists()
    merchant_number = pl.col("merchant_id").str.slice(1).cast(int)  # the low ones win more repeats
    assert model.score(events, WINDOW).select(pl.corr(merchant_number, "probability")).item() < -0.6
    assert pickle.loads(pickle.dumps(model)).score(events, WINDOW).equals(model.score(events, WINDOW))
    parts = model.explain(events, WINDOW).join(model.score(events, WINDOW), on=PAIR)
    assert parts.select(pl.corr(pl.sum_horizontal(model.fitted_.recipe.columns), "probability")).item() > 0.7
    with pytest.raises(InputError, match="pickle"):
        model.save("saved")


def test_a_training_table_has_true_labels_and_the_features_of_each_cutoff(log_file):
    events, options = read_events(log_file), {"families": ["money", "topics"], "topics": 2, "month_days": 10}
    table = training_table(events, WINDOW, horizon=30, features=options, with_window=True)
    labelled, live = table.drop_nulls("label"), table.filter(pl.col("label").is_null())
    assert labelled["cutoff"].n_unique() > 5 and labelled["cutoff"].max() == date(2024, 5, 3)
    bought = random_log().filter(action="purchase").select(*PAIR, "amount", day=pl.col("time").dt.date())
    wait = (pl.col("day") - pl.col("cutoff")).dt.total_days()
    truth = (
        labelled.join(bought, on=PAIR)
        .group_by(*PAIR, "cutoff", "label", "pair_spend")
        .agg(came=wait.is_between(1, 30).any(), spent=pl.col("amount").filter(wait <= 0).sum())
    )
    assert truth["label"].to_list() == truth["came"].to_list()
    assert truth["pair_spend"].to_list() == pytest.approx(truth["spent"].to_list(), rel=1e-5)
    assert live["pair_spend"].equals(feature_table(events, WINDOW, features=FEW)["pair_spend"])


def test_score_names_drift_and_says_when_to_retrain(log_file):
    rebuy("forecast", log_file, "--as-of", "2024-06-02", "--horizon", 30, "--out", "out")
    said = rebuy("score", "out", log_file, "--as-of", "2024-06-03", "--out", "scores.csv").stderr
    assert "Drift since training" in said and "Retrain" not in said
    random_log().with_columns(pl.col("amount") * 100).write_csv("cents.csv")
    said = rebuy("score", "out", "cents.csv", "--out", "scores.csv").stderr
    assert "order_value" in said or "spend" in said
    assert "Retrain this model" in said and "46 days old" in said
