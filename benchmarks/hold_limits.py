"""Measure the promises about speed and memory; exit 1 if any is broken.

Words on the command line choose the limits whose names contain them.
"""

import sys

from benchmarks.suite.limits import LIMITS


def main(words):
    chosen = [name for name in LIMITS if any(word in name for word in words or [""])]
    broken = 0
    for name in chosen:
        value, most = LIMITS[name].measure(), LIMITS[name].most
        broken += not value <= most
        verdict = "ok" if value <= most else "BROKEN"
        print(f"{name:64}{value:10.3g}   at most {most:<7.3g}{verdict}", flush=True)
    print(f"{len(chosen) - broken} of {len(chosen)} limits hold")
    return 1 if broken or not chosen else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
