"""Print tpfp's times beside the reference, the installed rivals and lines by hand, as Markdown."""

import argparse
import os
import platform
from importlib.metadata import version

from benchmarks.suite import by_hand
from benchmarks.suite.contestants import CONTESTANTS, checked, installed, is_right, prepare
from benchmarks.suite.measure import best_time
from benchmarks.suite.workloads import HEADLINES

ROUNDS = 2
RIVAL_TOLERANCE = 1e-6  # some compute in float32


def race(workload, contestants):
    """Return each contestant's best time, and those whose answer is wrong."""
    checked("tpfp", workload)
    calls = {name: call for name in contestants if (call := prepare(name, workload))}
    best, answers = dict.fromkeys(calls, float("inf")), {}
    for _ in range(ROUNDS):  # they take turns, so a drifting machine hits all alike
        for name, call in calls.items():
            seconds = best_time(lambda name=name, call=call: answers.update({name: call()}), 0.4)
            best[name] = min(best[name], seconds)
    return best, {name for name in calls if not is_right(answers[name], workload, RIVAL_TOLERANCE)}


def cell(name, best, wrong):
    if name not in best:
        return "-"
    if name == "tpfp":
        return f"{best[name] * 1e3:.3g} ms" if best[name] >= 1e-3 else f"{best[name] * 1e6:.3g} µs"
    ratio = best[name] / best["tpfp"]
    return f"{ratio:,.{0 if ratio >= 10 else 1}f}x" + " (wrong)" * (name in wrong)


def draw(title, best, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    names = sorted(best, key=best.get, reverse=True)
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    colours = ["#d95f02" if name == "tpfp" else "#8da0b3" for name in names]
    bars = axes.barh(names, [best[name] * 1e3 for name in names], color=colours)
    axes.bar_label(bars, fmt="{:,.0f} ms", padding=4)
    axes.set(title=f"{title}: time per call", xticks=[], xmargin=0.15)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)


def print_by_hand():
    for heading, (unit, sizes, rows) in by_hand.TABLES.items():
        print(f"\n| {heading} |", " | ".join(f"{size:,} {unit}" for size in sizes), "|")
        print("| --- |" + " ---: |" * len(sizes))
        for title, races in rows.items():
            cells = (f"{races[size]().speed_up():.2g}x" if size in races else "-" for size in sizes)
            print(f"| {title} |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", metavar="FILE", help="also draw the first row")
    chart, contestants = parser.parse_args().chart, installed()
    print("| Workload |", " | ".join(contestants), "|")
    print("| --- |" + " ---: |" * len(contestants))
    for row, (title, workload) in enumerate(HEADLINES.items()):
        best, wrong = race(workload, contestants)
        cells = " | ".join(cell(name, best, wrong) for name in contestants)
        print(f"| {title} | {cells} |", flush=True)
        if chart and not row:
            draw(title, best, chart)
    print_by_hand()
    packages = [
        "numpy",
        "numba",
        *(name for name in contestants if CONTESTANTS[name][0] != "numpy"),
    ]
    print(f"\n{os.cpu_count()} CPUs, {platform.machine()}, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in packages))


if __name__ == "__main__":
    main()
