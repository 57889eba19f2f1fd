"""How often a programme's intervals hold, and how often shuffled arms are called useful. All on simulated data.

python benchmarks/programme_coverage.py [PROGRAMMES]
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

from rebuy import UpliftModel

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from programmes import simulate

logging.disable(logging.WARNING)
count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
for planted in (0.0, 0.08):
    held = []
    for seed in range(count):
        with tempfile.TemporaryDirectory() as folder:
            _, truth, looks = simulate(folder, seed, lambda chance, size=planted: 0 * chance + size, looks=True)
        once, always = (
            [look[name]["low"] <= truth <= look[name]["high"] for look in looks]
            for name in ("effect", "effect_at_any_look")
        )
        held.append((once[-1], all(once), all(always)))
    print(
        "Effect {}: held at the end {:.1%}, at every look {:.1%}; for weekly looks {:.1%}".format(
            planted, *np.mean(held, axis=0)
        )
    )

verdicts = []
for seed in range(count):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 4))
    y = rng.random(len(X)) < 1 / (1 + np.exp(1.5 - X[:, 0]))
    verdicts.append(UpliftModel(seed).fit(X, y, rng.permutation(len(X)) % 2).metrics["verdict"])
print(f"Shuffled arms called useful: {verdicts.count('useful')} of {count}")
