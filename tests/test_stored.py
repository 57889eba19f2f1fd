"""What a release stored must open, and score the same, in every later one. Never regenerate `stored/`."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from logs import WINDOW, rebuy, snapshot

from rebuy import InputError, feature_table, load, read_events
from rebuy.forecasting.registry import MODELS

STORED, EXTENDED = (Path(__file__).parent / "stored" / name for name in ("v1", "v1-extended"))
REDEFINED = {"pair_feedback"}  # the stored models cover its first definition
PAIR = ["buyer_id", "merchant_id"]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("v1")
    for source in (STORED, EXTENDED):
        shutil.unpack_archive(source / "models.tar.xz", folder, filter="data")
    return folder


def log_for(name):
    if name == "shop":
        return read_events(EXTENDED / "shop.parquet")
    pairs = EXTENDED / "pairs.parquet" if name == "supplied" else None
    return read_events(STORED / "log.parquet", buyers=STORED / "buyers.parquet", pairs=pairs)


def assert_stored_scores(model, name):
    source = EXTENDED if name in ("shop", "supplied") else STORED
    expected = pl.read_parquet(source / "scores.parquet").filter(model=name)
    both = model.score(log_for(name), WINDOW).join(expected, on=PAIR, suffix="_stored")
    assert len(both) == len(expected) >= 17
    assert both["probability"].to_list() == pytest.approx(both["probability_stored"].to_list(), abs=1e-5)


@pytest.mark.parametrize("name", ["auto", "fixed", "latent", "subtime", "shop", "supplied", *MODELS])
def test_a_stored_model_gives_its_stored_scores(name, unpacked):
    before = snapshot(unpacked / name)
    assert_stored_scores(model := load(unpacked / name), name)
    model.save("again")
    assert_stored_scores(load("again"), name)
    assert snapshot(unpacked / name) == before


def test_a_format_1_model_asks_to_be_retrained_for_a_later_day(unpacked):
    with pytest.raises(InputError, match="Retrain"):
        load(unpacked / "auto").score(log_for("auto"), as_of="2024-06-10")


def test_a_format_1_model_warns_of_another_implicit_and_refuses_another_horizon(unpacked, caplog):
    manifest = Path(shutil.copytree(unpacked / "supplied", "model")) / "manifest.json"
    content = json.loads(manifest.read_text())
    manifest.write_text(json.dumps({**content, "libraries": {"implicit": "0.1"}}))
    load("model")
    assert "trained with version 0.1" in caplog.text
    manifest.write_text(json.dumps({**content, "horizon": 31}))
    with pytest.raises(InputError, match="has changed"):
        load("model")


@pytest.mark.parametrize("name", ["marketplace", "shop"])
def test_every_feature_has_its_stored_values(name):
    expected = pl.read_parquet(EXTENDED / "features.parquet").filter(log=name)
    table = feature_table(log_for(name), WINDOW, horizon=30).unpivot(index=PAIR, variable_name="feature")
    both = expected.join(table, on=[*PAIR, "feature"], suffix="_now")
    is_same = pl.col("value").is_close(pl.col("value_now"), rel_tol=1e-4, abs_tol=1e-5)
    changed = both.filter(~is_same.fill_null(pl.col("value").eq_missing(pl.col("value_now"))))
    assert len(both) == len(expected) and set(changed["feature"]) <= REDEFINED


def test_a_stored_run_and_campaign_give_their_outcome(unpacked):
    found = json.loads(rebuy("outcome", unpacked / "run", STORED / "log.parquet", "--json").stdout)
    expected = json.loads((STORED / "outcome.json").read_text())
    assert (found["contacted"], found["holdout"]) == (expected["contacted"], expected["holdout"])
    assert found["effect"] == pytest.approx(expected["effect"])


def test_a_stored_configuration_is_understood(unpacked):
    rebuy("run", STORED / "log.parquet", "--config", STORED / "rebuy.toml")
    options = json.loads(Path("configured/model/manifest.json").read_text())["options"]
    assert (options["model"], options["horizon"], options["params"], options["features"]["months"]) == (
        "lightgbm",
        30,
        {"n_estimators": 5},
        3,
    )
