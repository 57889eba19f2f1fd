import lightgbm
import logs
import numpy as np
import polars as pl
import pytest
import torch
from drawn import ordered_log, ordered_sequences, small, table
from logs import CUTOFF, WINDOW, random_log
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import rebuy
from rebuy.models import DABiGRUClassifier, DeepGBMClassifier
from rebuy.models.deep import deepgbm
from rebuy.models.deep.deepgbm_network import embedding_loss_share
from rebuy.models.deep.sequence_network import BiGRU, LowerAttention, upper_attention
from rebuy.models.trees import LightGBMClassifier, boost
from rebuy.support.arrays import logit


def padded(steps, length):
    """One row, followed by rubbish that the mask must hide."""
    rubbish = np.full((length - len(steps), steps.shape[1]), 9.0)
    return torch.tensor(np.vstack([steps, rubbish]), dtype=torch.float32)[None], (torch.arange(length) < len(steps))[
        None
    ]


A, B = np.random.default_rng(0).normal(size=(3, 4)), np.random.default_rng(1).normal(size=(2, 4))


@pytest.mark.parametrize("length", [3, 6])
def test_lower_attention_matches_a_hand_computation(length):
    layer = LowerAttention(4).requires_grad_(False)
    W, b, scoring = layer.project.weight.numpy(), layer.project.bias.numpy(), layer.score.weight.numpy()[0]
    weights = softmax([np.tanh(W @ h + b) @ scoring for h in A])
    assert layer(*padded(A, length))[0].numpy() == pytest.approx(weights @ A, abs=1e-5)


@pytest.mark.parametrize("length", [3, 6])
def test_upper_attention_matches_a_hand_computation(length):
    to_a, to_b = softmax(B @ A.T / 2, axis=1) @ A, softmax(A @ B.T / 2, axis=1) @ B
    assert upper_attention(*padded(A, length), *padded(B, length))[0].numpy() == pytest.approx(
        (to_a * to_b[:2]).mean(axis=0), abs=1e-5
    )


def test_the_bigru_is_pytorchs_own_whatever_the_padding():
    ours, theirs = BiGRU(4, 5).requires_grad_(False), torch.nn.GRU(4, 5, batch_first=True, bidirectional=True)
    theirs.load_state_dict(
        ours.onward.state_dict() | {f"{name}_reverse": value for name, value in ours.back.state_dict().items()}
    )
    (states, final), (expected, last) = ours(*padded(A, 7)), theirs.requires_grad_(False)(padded(A, 3)[0])
    assert torch.allclose(states[:, :3], expected, atol=1e-6) and not states[:, 3:].any()
    assert torch.allclose(final, last.reshape(1, -1), atol=1e-6)


def test_an_empty_sequence_pools_to_zero():
    empty = padded(A[:0], 2)
    assert not LowerAttention(4)(*empty).any() and not upper_attention(*empty, *padded(B, 2)).any()
    assert not BiGRU(4, 5)(*empty)[1].any()


def test_a_network_that_learns_only_noise_leaves_the_regression_alone():
    rng = np.random.default_rng(0)
    sequences, y = ordered_sequences(rng.integers(2, size=200)), rng.integers(2, size=200)
    model = DABiGRUClassifier(epochs=1, n_networks=1, learning_rate=1.0).fit(sequences, y)
    assert np.ptp(model.predict_proba(sequences)[:, 1]) == 0  # every buyer's totals are the same


def test_dabigru_finds_a_signal_in_the_order_of_events_that_counts_miss():
    y = np.random.default_rng(0).integers(2, size=800)
    sequences = ordered_sequences(y)
    model = DABiGRUClassifier(epochs=4, n_networks=1).fit(sequences[:500], y[:500])
    assert roc_auc_score(y[500:], model.predict_proba(sequences[500:])[:, 1]) > 0.95

    ordered_log(y).write_csv("log.csv")
    logs.rebuy("features", "log.csv", "--window", "2024-03-01", "--out", "f.parquet")
    counts = pl.read_parquet("f.parquet").cast({"buyer_id": int}).sort("buyer_id").drop("buyer_id", "merchant_id")
    trees = LightGBMClassifier().fit(counts[:500], y[:500])
    assert roc_auc_score(y[500:], trees.predict_proba(counts[500:])[:, 1]) < 0.6


def test_sequences_mark_the_merchant_and_end_at_the_cutoff():
    log = random_log(rows=800, buyers=40)
    pairs = log.select("buyer_id", "merchant_id").unique().sort("buyer_id", "merchant_id").head(2)
    whole, cut = (
        rebuy.event_sequences(rebuy.read_events(each), pairs, WINDOW)
        for each in (log, log.filter(log["time"] <= CUTOFF).reverse())
    )
    assert all(np.array_equal(a, b) for a, b in zip(whole.arrays(), cut.arrays(), strict=True))
    for row, (buyer, merchant) in enumerate(pairs.rows()):
        own = log.filter(log["time"] <= CUTOFF, buyer_id=buyer, merchant_id=merchant)
        events = whole[[row]].events()[1]
        assert whole.count[events][whole.here[events]].sum() == len(own)
        assert not whole.here[events].all()


def test_a_days_totals_are_not_cut_off_and_dabigru_learns_from_money():
    y = np.random.default_rng(0).integers(2, size=120)
    rows = [(str(n), "2024-03-01", f"i{item}", 2.0 + 3 * label) for n, label in enumerate(y) for item in range(20)]
    log = pl.DataFrame(rows, ["buyer_id", "time", "item_id", "amount"], orient="row")
    pairs = pl.DataFrame({"buyer_id": np.arange(120).astype(str), "merchant_id": "shop"})
    sequences = rebuy.event_sequences(rebuy.read_events(log), pairs)
    days, _, events, products, _, spend = sequences.summed[:, 10:16].T
    assert np.transpose([days, events, products, spend - 60 * y]) == pytest.approx(
        np.tile([1, 20, 20, 40], (120, 1)), rel=0.01
    )
    model = DABiGRUClassifier(epochs=1).fit(sequences[:80], y[:80])
    assert len(model.networks_) == 3 and roc_auc_score(y[80:], model.predict_proba(sequences[80:])[:, 1]) == 1


def test_the_cpu_wakes_no_gpu_and_stands_in_for_one_that_fails(monkeypatch, caplog):
    X, y = table(200)
    monkeypatch.setattr("rebuy.support.devices._has_cuda", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1 / 0)
    expected = small("network").set_params(device="cpu").fit(X, y).predict_proba(X)
    assert not caplog.text
    assert (small("network").fit(X, y).predict_proba(X) == expected).all() and "The GPU failed" in caplog.text
    with pytest.raises(rebuy.InputError, match="The GPU failed"):
        small("network").set_params(device="cuda").fit(X, y)


def test_gbdt2nn_tracks_its_teacher_and_needs_no_trees(monkeypatch):
    teachers = []
    monkeypatch.setattr(deepgbm, "boost", lambda *args, **named: teachers.append(boost(*args, **named)) or teachers[-1])
    X, y = table(5000, log_odds=lambda X: 2.5 * (np.abs(X[:, 0]) > 0.8) + X[:, 1] * X[:, 2] - 2)
    model, new = DeepGBMClassifier(n_trees=40, epochs=10).fit(X, y), table(1000, seed=1)[0]
    assert not any(isinstance(value, lightgbm.Booster) for value in vars(model).values())
    model.networks_[0]["mix"] = np.array([1, 0], np.float32)  # CatNN off
    assert np.corrcoef(logit(model.predict_proba(new)[:, 1]), teachers[0].predict(new, raw_score=True))[0, 1] > 0.85


def test_the_embedding_loss_fades_to_its_floor():
    assert [embedding_loss_share(epoch) for epoch in (0, 1, 2, 4, 8, 30)] == pytest.approx([1, 1, 0.7, 0.49, 0.3, 0.3])
