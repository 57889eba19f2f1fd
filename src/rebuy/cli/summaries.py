"""Results in words, for the terminal."""

from pathlib import Path

from rebuy.evaluation.records import Metrics
from rebuy.forecasting.registry import MODELS


def run_summary(metrics: Metrics, out: Path) -> str:
    from rebuy.evaluation.metrics import VERDICTS

    expected, training = metrics["expected_repeaters"], metrics["training"]
    inputs = f"{metrics['features']['kept']} features"
    if metrics["model"] in MODELS and not MODELS[metrics["model"]].top_k:
        inputs = "the event sequences"
    balanced = ", under-sampled" * (metrics["balance"] != "none")
    lines = [
        "",
        f"Cohort: {metrics['pairs']:,} new pairs in {metrics['window']}, "
        f"with {metrics['look_back_days']:,} days of look-back.",
        f"Model: {metrics['model']}, on {inputs} of {training['pairs']:,} examples "
        f"from {training['cohorts']} cohort{'s' * (training['cohorts'] != 1)}{balanced}.",
        metrics["validation"]["note"],
    ]
    if metrics["auc"] is not None:
        low, high = metrics["auc_interval"]
        lines.append(
            f"AUC {metrics['auc']:.3f} ({low:.3f} to {high:.3f}) on {metrics['validation']['pairs']:,} held-out pairs; "
            f"the baseline's is {metrics['baseline']['auc']:.3f}. "
            f"The top tenth returned {metrics['top_decile_lift']:.1f} times as often as the average."
        )
    if (out / "prediction.csv").exists():
        lines.append(f"The submission is {out / 'prediction.csv'}.")
    lines += [
        f"The report is {out / 'report.html'}, and the scores are in {out / 'scores.csv'}.",
        "",
        f"Expected to return within {metrics['horizon']} days: {expected['estimate']:,.0f} "
        f"({expected['low']:,.0f} to {expected['high']:,.0f}), or {expected['estimate'] / metrics['pairs']:.1%}.",
        f"Verdict: {metrics['verdict']}. {VERDICTS[metrics['verdict']]}",
    ]
    return "\n".join(lines)
