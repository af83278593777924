"""Compare HEAD with an earlier revision through asv.

Exit 1 if something regressed, 2 if a benchmark is broken. asv's own exit codes cannot tell those
apart, nor either from a benchmark that is new, so this reads its results instead.
"""

import argparse
import ast
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MEMORY, TIME = "tracked.Calls.track_extra_memory", "tracked.AgainstBase.track_time"
MOST_TIME = 1.2  # about midway, as a ratio, between no change and the 1.5 it must catch
MOST_MEMORY, FREE_BYTES = 1.2, 256_000


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()


def run_asv(commit, benchmark, names=None, **variables):
    """Return a benchmark's value per workload: None where it failed, NaN where it was skipped."""
    print(f"asv: {benchmark} at {commit[:8]}", *(names or []), sep="; ", flush=True)
    chosen = "|".join(re.escape(repr(name)) for name in names) if names else ".*"
    config = json.loads((ROOT / "asv.conf.json").read_text())
    with (
        tempfile.TemporaryDirectory() as results,
        tempfile.NamedTemporaryFile("w", dir=ROOT, prefix=".asv-", suffix=".json") as file,
    ):
        json.dump(config | {"results_dir": results}, file)  # the history stays as it is
        file.flush()
        command = ["run", f"{commit}^!", "--config", file.name, "--show-stderr"]
        log = subprocess.run(
            [sys.executable, "-m", "asv", *command, "--bench", rf"^{benchmark}\(({chosen})\)"],
            cwd=ROOT,
            env=os.environ | variables,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ).stdout
        values = read_results(Path(results), benchmark)
    if not values or None in values.values():
        print(log)
    return {name: value for name, value in values.items() if not names or name in names}


def read_results(folder, benchmark):
    for path in folder.glob("*/*.json"):
        stored = json.loads(path.read_text())
        if benchmark in stored.get("results", {}):
            row = dict(zip(stored["result_columns"], stored["results"][benchmark], strict=False))
            names = [ast.literal_eval(name) for name in row["params"][0]]
            return dict(zip(names, row["result"] or [None] * len(names), strict=True))
    return {}


def ran(value):
    return value is not None and not math.isnan(value)


def judge_memory(base, head):
    """Yield (verdict, workload, detail). These runs also check each commit's answers."""
    for name, now in head.items():
        if not ran(now):
            yield "BROKEN", name, "fails, or gives a wrong answer, at HEAD"
        elif not ran(before := base.get(name)):
            yield "new", name, "does not run at BASE, so there is nothing to compare"
        elif now > MOST_MEMORY * before + FREE_BYTES:
            yield "REGRESSION", name, f"{now / before:.2f}x the extra memory"


def judge_times(first, again):
    """A slowdown counts only if it shows `again`, in fresh processes."""
    for name, ratio in first.items():
        ratios = [ratio, again.get(name, ratio)]
        if not all(map(ran, ratios)):
            yield "BROKEN", name, "could not be timed"
        else:
            verdict = "REGRESSION" if min(ratios) > MOST_TIME else "ok"
            yield verdict, name, f"{min(ratios):.2f}x the time"


def compare(base, head):
    memory = [run_asv(commit, MEMORY) for commit in (base, head)]
    for commit, values in zip(("BASE", "HEAD"), memory, strict=True):
        if not any(map(ran, values.values())):
            return [("BROKEN", "everything", f"no benchmark ran at {commit}; see the log above")]
    findings = list(judge_memory(*memory))
    comparable = [name for name in memory[1] if all(ran(values.get(name)) for values in memory)]
    with tempfile.TemporaryDirectory() as install:
        source = f"git+{ROOT.as_uri()}@{base}"
        pip = [sys.executable, "-m", "pip", "install", "-qq", "--no-deps", "--target", install]
        subprocess.run([*pip, source], check=True)
        names = [*comparable, "cold start", "warm start"]
        first = dict.fromkeys(names) | run_asv(head, TIME, names, TPFP_BENCH_BASE=install)
        suspects = [name for name, ratio in first.items() if ran(ratio) and ratio > MOST_TIME]
        again = run_asv(head, TIME, suspects, TPFP_BENCH_BASE=install) if suspects else {}
    return [*judge_times(first, again), *findings]


def report(findings):
    verdicts = ["ok", "new", "BROKEN", "REGRESSION"]
    for verdict, name, detail in sorted(findings, key=lambda found: verdicts.index(found[0])):
        print(f"{verdict:11}{name:32}{detail}")
    count = {verdict: sum(found[0] == verdict for found in findings) for verdict in verdicts}
    print(f"{count['REGRESSION']} regressed, {count['BROKEN']} broken, {count['new']} new")
    return 2 if count["BROKEN"] else 1 if count["REGRESSION"] else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", metavar="BASE", help="the revision to compare HEAD with")
    revision = parser.parse_args().base
    try:
        base = git("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}")
    except subprocess.CalledProcessError:
        parser.error(f"{revision!r} is not a revision of this repository")
    if git("status", "--porcelain", "--", "src"):
        print("Uncommitted changes under src/ are not measured.")
    return report(compare(base, git("rev-parse", "HEAD")))


if __name__ == "__main__":
    sys.exit(main())
