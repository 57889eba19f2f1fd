"""Time the demo, and `run` and `forecast` on a simulated marketplace and on ten times that.

python benchmarks/growth.py WORK_FOLDER
"""

import sys
from pathlib import Path

from measuring import REBUY, measure

from rebuy.simulation.shops import HORIZON, WINDOW

work = Path(sys.argv[1])
measure("rebuy demo", REBUY, "demo", "--out", work / "demo")
for scale in (1, 10):
    log = work / f"marketplace-{scale}"
    measure("rebuy simulate", REBUY, "simulate", "--preset", "marketplace", "--scale", scale, "--out", log)
    for command in (["run", "--window", WINDOW], ["forecast"]):
        flags = "--horizon", HORIZON, "--memory", "3GB", "--out", work / command[0]
        measure(f"rebuy {command[0]} at scale {scale}", REBUY, *command, log, *flags)
