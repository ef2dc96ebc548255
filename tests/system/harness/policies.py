"""Settings and workers that many tests use."""

# Recycle by signal when the workload nears its budget.
BY_SIGNAL = {"recycle.method": "signal"}
# The same, and also any worker above 32 MiB.
ABOVE_32M = {**BY_SIGNAL, "workers.high": "32M"}

QUIET = "grow=4M hold"
HEAVY = "grow=48M hold"
# How long a test watches for an action that must not come: several times the default sustain.
QUIET_SECONDS = 2
