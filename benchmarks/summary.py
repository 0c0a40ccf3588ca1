"""The tables and the plot of docs/benchmarks.md, from whatever has been measured."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks import methods, tables
from benchmarks.ledger import Ledger

PLOT = Path(__file__).parent / "results" / "accuracy-against-time.png"
_PEERS = {"autogluon": "AutoGluon", "flaml": "FLAML"}


def _with_error(by_table: pd.Series) -> str:
    """Tables are the unit: the folds and seeds of one table are not independent."""
    return f"{by_table.mean():+.4f} ± {by_table.sem():.4f}"


def accuracy(own: pd.DataFrame) -> pd.DataFrame:
    own = own.query("folder == 'check'")
    budgets = own["budget"].map("automed, {:g} s".format, na_action="ignore")
    own = own.assign(method=budgets.fillna("automed, default"))
    peers = Ledger("peers").table().query("folder == 'check'").replace({"method": _PEERS})
    runs = pd.concat([own, peers])
    by_table = runs.pivot_table("auc", "table", "method")
    clinical = ~tables.catalogue("check").loc[by_table.index, "credit"].str.contains("radMLBench")
    print(
        by_table.round(3).to_string(), own.pivot_table("auc", "method", "seed").round(4), sep="\n"
    )
    result = runs.groupby("method").agg(
        fits=("auc", "size"),
        seconds=("seconds", "mean"),
        least=("seconds", "min"),
        most=("seconds", "max"),
        trials=("trials", "median"),
        own_score=("own_score", "mean"),
    )
    result["auc"], result["clinical"] = by_table.mean(), by_table[clinical].mean()
    for peer in _PEERS.values():
        gaps = by_table.sub(by_table[peer], axis=0)
        result[f"over {peer}"] = gaps.apply(_with_error)
        result[f"clinical over {peer}"] = gaps[clinical].apply(_with_error)
    _plot(result, by_table.sub(by_table["AutoGluon"], axis=0).sem())
    return result


def _plot(result: pd.DataFrame, errors: pd.Series) -> None:
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for method, row in result.iterrows():
        colour = "tab:blue" if method.startswith("automed") else "tab:gray"
        axes.errorbar(row["seconds"], row["auc"], errors[method], fmt="o", color=colour, capsize=3)
        label = method.replace(", ", "\n")
        axes.annotate(label, (row["seconds"], row["auc"]), (6, -3), textcoords="offset points")
    axes.set(xscale="log", xlim=(0.2, 100), xlabel="Seconds for one fit, one core")
    axes.set(ylabel="Mean test AUC, 16 tables")
    axes.set_xticks([0.3, 1, 3, 10, 30], ["0.3", "1", "3", "10", "30"])
    axes.minorticks_off()
    axes.set_title("Bars: standard error of the difference from AutoGluon", size=9, loc="left")
    figure.savefig(PLOT, dpi=110)


def planted() -> pd.DataFrame:
    runs = pd.concat([Ledger("accuracy").table().assign(method="automed"), Ledger("peers").table()])
    runs = runs[runs["folder"].str.startswith("planted")]
    return runs.pivot_table(["auc", "seconds"], ["folder", "table"], "method")


def samplers(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.pivot_table(["auc", "seconds"], "table", "sampler", margins=True)


def bias(runs: pd.DataFrame) -> str:
    runs = runs.rename(columns=lambda name: name.removeprefix("roc_auc_"))
    means = runs.groupby("table")[["value", "truth", "seconds"]].mean()
    gap = _with_error(means["value"] - means["truth"])
    return f"{means.round(3)}\n{means.mean()}\n{len(runs)} searches; estimate less test AUC: {gap}"


def coverage(pairs: pd.DataFrame) -> pd.DataFrame:
    runs = pairs.explode("runs", ignore_index=True)
    runs = runs.join(pd.DataFrame(runs.pop("runs").tolist()))
    shown = {
        name: runs.eval(f"{name}_low <= {name}_truth <= {name}_high")
        for name in ("roc_auc", "sensitivity", "specificity")
    }
    shown["auc_width"] = runs.eval("roc_auc_high - roc_auc_low")
    shown["auc_bias"] = runs.eval("roc_auc_value - roc_auc_truth")
    shown |= {f"{name}_alarms": runs[f"{name}_p"] < 0.05 for name in ("twin", "reader")}
    scenarios = runs.assign(**shown).groupby(["columns", "rows", "patients", "best"])
    return scenarios[list(shown)].mean().assign(searches=scenarios.size())


def with_ratio(runs: pd.DataFrame) -> pd.DataFrame:
    names = [name for name in ("selector", "table") if name in runs]
    return runs.groupby(names).mean().eval("ratio = peer_seconds / seconds")


def main() -> None:
    summaries = {"accuracy": accuracy, "samplers": samplers, "bias": bias, "coverage": coverage}
    summaries |= {"selectors": with_ratio, "methods": methods.summary}
    summaries |= dict.fromkeys(["ddti", "growth", "large", "command", "permutations"], pd.DataFrame)
    for name, summarise in summaries.items():
        if len(runs := Ledger(name).table()):
            print(f"\n== {name}")
            result = summarise(runs)
            print(result if isinstance(result, str) else result.round(4).to_string())
    if len(peers := Ledger("peers").table()):
        print("\n== planted", planted().round(3), sep="\n")
        print("\n== peers on the large table", peers.query("folder == 'tune'"), sep="\n")
