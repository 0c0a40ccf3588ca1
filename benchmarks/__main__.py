"""``python -m benchmarks [PART ...]`` runs what is not yet in benchmarks/results, and sums up."""

import os
import sys

# Before NumPy loads. The peers' process inherits it.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

from benchmarks import (
    accuracy,
    audit,
    command,
    commands,
    explanation,
    growth,
    harmonisation,
    honesty,
    methods,
    real_tables,
    safeguards,
    selectors,
    serving,
    summary,
)

PARTS = {
    "peers": lambda: accuracy.run_peers("check", "30"),
    "accuracy": lambda: [accuracy.against_peers(budget) for budget in (0.3, None)],
    "planted": accuracy.planted,
    "ddti": accuracy.ddti,
    "samplers": accuracy.samplers,
    "methods": methods.main,
    "audit": audit.main,
    "real-tables": real_tables.main,
    "bias": honesty.bias,
    "coverage": honesty.coverage,
    "harmonisation": harmonisation.main,
    "selectors": selectors.main,
    "growth": growth.main,
    "large": growth.large_table,
    "command": command.main,
    "commands": commands.main,
    "permutations": command.permutations,
    "explanation": explanation.main,
    "serving": serving.main,
    "safeguards": safeguards.main,
    "summary": summary.main,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown part {unknown.pop()}. Choose from {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
