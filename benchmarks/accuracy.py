"""rebuy beside three usual ways, on public logs. Each sees a log only up to the day that it predicts from.

python benchmarks/accuracy.py FOLDER windows|forecasts [NAME...]

It needs `pip install lifetimes`. `public_logs.py` names the files; missing ones are passed over.
"""

import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from measuring import REBUY
from public_logs import FORECASTS, WINDOWS
from sklearn.metrics import roc_auc_score
from usual_ways import PAIR, Question, bg_nbd, lightgbm, rfm


def rebuy(log: pl.DataFrame, question: Question) -> pl.DataFrame:
    command = ["forecast"]
    if question.window_days:
        command = ["run", "--window", f"{question.day - timedelta(question.window_days - 1)}..{question.day}"]
    with tempfile.TemporaryDirectory() as folder:
        log.write_parquet(Path(folder, "log.parquet"))
        arguments = [*command, "log.parquet", "--horizon", str(question.horizon), "--last-day", str(question.day)]
        subprocess.run([REBUY, *arguments], cwd=folder, check=True, capture_output=True)
        scores = pl.read_csv(Path(folder, "rebuy-out", "scores.csv"), infer_schema=False)
    return scores.select(*PAIR, pl.col("^(probability|expected_revenue)$").cast(pl.Float64))


def gini(spent: np.ndarray, expected: np.ndarray) -> float:
    """1 for ranking customers as their real spend does, 0 for ranking them at random."""
    ours, best = (np.cov(spent, pl.Series(by).rank())[0, 1] for by in (expected, spent))
    return ours / best


def judge(way, log: pl.DataFrame, question: Question) -> dict[str, float]:
    known = log.filter(question.age >= 0)
    started = time.perf_counter()
    scores = way(known, question)
    seconds = time.perf_counter() - started
    rows = question.answered(log, scores)
    assert len(rows) == len(question.table(known))
    figures = {"rows": len(rows), "AUC": roc_auc_score(rows["came"], rows["probability"])}
    if question.window_days:
        figures["miss"] = abs(rows["probability"].sum() / rows["came"].sum() - 1)
    else:
        spent, expected = rows["spent"].to_numpy(), rows["expected_revenue"].to_numpy()
        figures |= {"Gini": gini(spent, expected), "miss": abs(expected.sum() / spent.sum() - 1)}
    return figures | {"seconds": seconds}


def main(folder: str, kind: str, *names: str) -> None:
    for name, (source, horizon, days) in {"windows": WINDOWS, "forecasts": FORECASTS}[kind].items():
        if (names and name not in names) or not any(Path(folder).glob(f"{source.stem}.*")):
            continue
        log = source.read(Path(folder))
        questions = [Question(date.fromisoformat(d), horizon, days[d] if kind == "windows" else None) for d in days]
        for way in (rebuy, rfm, bg_nbd, lightgbm):
            found = pl.DataFrame([judge(way, log, question) for question in questions])
            weights = found["rows"] if kind == "windows" else None
            means = (f"{each.name} {np.average(each, weights=weights):.4f}" for each in found.drop("rows"))
            print(f"{name:18}{way.__name__:9}", *means, sep="  ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
