"""Whether the audit leaves ordinary tables alone, and what it costs."""

import tempfile
import time
from contextlib import chdir
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from automed.data.audit.copies import Copies
from automed.data.audit.rows import connected
from automed.data.loading import load_cohort
from automed.facts.estimates import WINNER
from automed.options import TableOptions
from automed.tables.reading import read_table
from benchmarks import tables
from benchmarks.accuracy import warm_up
from benchmarks.honesty import searched
from benchmarks.ledger import Ledger

_TIMED = ("wdbc", "Brancato2023", "mammography")  # The usual, the widest, and a long one.
_SEEDS = 5


def _tables() -> dict[str, tuple[pd.DataFrame, TableOptions]]:
    entries = pd.concat(map(tables.catalogue, ("tune", "check", "as-saved")))
    return {
        name: (
            read_table(tables.DATA / "tables" / entry["file"]),
            TableOptions(target=entry["target"], drop=entry["drop"].split()),
        )
        for name, entry in entries.iterrows()
    }


def _audited(table: pd.DataFrame, options: TableOptions) -> dict[str, Any]:
    """A stop ends the benchmark. Only rows that are joined without being equal can move an AUC."""
    started = time.process_time()
    cohort = load_cohort(table, options)
    seconds, data = time.process_time() - started, cohort.train
    plain = replace(data, groups=connected(Copies(data.features).exact))
    shift = 0.0
    if not cohort.audit.largest_groups and plain.n_groups != data.n_groups:
        areas = [
            searched(each, "quick", None, seed).held_out[WINNER].measure("roc_auc")[0]
            for each in (data, plain)
            for seed in range(_SEEDS)
        ]
        shift = np.mean(areas[:_SEEDS]) - np.mean(areas[_SEEDS:])
    return {"rows": len(data), "patients": data.n_groups, "seconds": seconds, "auc_shift": shift}


def _share_of_search(table: pd.DataFrame, options: TableOptions) -> dict[str, float]:
    """The audit's seconds include turning the cells into numbers."""
    import automed

    started = time.perf_counter()
    load_cohort(table, options)
    audited = time.perf_counter()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        automed.search(table, target=options.target, drop=options.drop, jobs=1)
    return {"audit": audited - started, "search": time.perf_counter() - audited}


def _growth(rows: int) -> dict[str, float]:
    """A tenth of the rows are rounded copies, and each row has an id whose parts are tested."""
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 12))
    values[-rows // 10 :] = values[: rows // 10].round(2)
    table = pd.DataFrame(values).add_prefix("x").assign(label=random.integers(2, size=rows))
    table["code"] = [f"S{row:06}_1" for row in range(rows)]
    started = time.process_time()
    copies = load_cohort(table, TableOptions(target="label")).audit.copies
    return {"seconds": time.process_time() - started, "found": copies / (rows // 10)}


def main() -> None:
    warm_up()
    found = _tables()
    ledgers = [Ledger(f"audit-{name}") for name in ("tables", "share", "growth")]
    for name in found:
        ledgers[0].once(lambda table: _audited(*found[table]), table=name)
    for name in _TIMED:
        ledgers[1].once(lambda table: _share_of_search(*found[table]), table=name)
    for rows in (7_000, 70_000):
        ledgers[2].once(_growth, rows=rows)
    shifts, shares, growth = (ledger.table() for ledger in ledgers)
    print(f"Mean AUC of {len(shifts)} tables moves by {shifts['auc_shift'].mean():+.4f}.")
    print(shares.assign(share=shares["audit"] / shares["search"]), growth, sep="\n")
