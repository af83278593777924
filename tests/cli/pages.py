"""Commands that write a page, on rows whose names look like markup."""

import base64
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from scipy.special import expit

NAMES = ["<b>uk", '"><img src=x>', "$a^$ & [b](c) | *d*", "</style>@all", "中国", "long" * 60]
KEY = "<i>land"
MODEL = "<script>new"
ROWS = 12_000
rng = np.random.default_rng(0)
Y = rng.random(ROWS) < 0.3
OLD = expit(4 * Y + 2 * rng.standard_normal(ROWS) - 2.85)
LAND = np.array(NAMES)[np.arange(ROWS) % len(NAMES)]
TABLE = pd.DataFrame(
    {
        "label": Y.astype(int),
        "old": OLD,
        MODEL: np.where(np.isin(LAND, NAMES[:1]), np.roll(OLD, 1), OLD),
        "later": np.where(np.isin(LAND, NAMES[:1]) & (np.arange(ROWS) >= 8000), 1 - OLD, OLD),
        "third": expit(Y + rng.standard_normal(ROWS)),
        KEY: LAND,
        "guess": np.where(rng.random(ROWS) < 0.8, LAND, np.roll(LAND, 1)),
        "shop": np.arange(ROWS) // 4,
        "day": (np.datetime64("2026-01-01") + np.arange(ROWS) // 200).astype(str),
    }
)
BOTH = ["--score=old", f"--score={MODEL}"]
CHECK = ["check", "p.parquet", "--baseline=p.parquet", "--metric=roc_auc"]
COMMANDS = {
    "report": ["report", "p.parquet", f"--score={MODEL}", f"--by={KEY}", "--by=day"],
    "classes": ["report", "p.parquet", f"--label={KEY}", "--pred=guess"],
    "compare": ["compare", "p.parquet", *BOTH],
    "leaderboard": ["compare", "p.parquet", *BOTH, "--score=third"],
    "check": [*CHECK, *BOTH, f"--by={KEY}"],
    "track": ["track", "p.parquet", "--score=later", "--period=day", f"--by={KEY}"],
    "slices": [*CHECK, *BOTH, f"--by={KEY}", "--by=shop"],
}


class Markup(HTMLParser):
    """The tags of some HTML, its text by tag, its rows of cells, and the text of each picture."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.addresses, self.rows, self.texts = set(), [], [], []
        self._open = []
        self.feed(source)

    @classmethod
    def of(cls, path):
        return cls(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for key, value in attributes if key in ("src", "srcset", "href")]
        if tag not in ("meta", "link", "img", "source"):
            self._open.append(tag)
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.texts.append(({*self._open}, data))
        if {"td", "th"} & {*self._open}:
            self.rows[-1][-1] += data

    def text(self, tag):
        return "".join(data for tags, data in self.texts if tag in tags)

    @property
    def pictures(self):
        start = "data:image/svg+xml;base64,"
        encoded = (one.removeprefix(start) for one in self.addresses if one.startswith(start))
        roots = map(ElementTree.fromstring, map(base64.b64decode, encoded))
        return [[one.text for one in root.iterfind(".//{*}text")] for root in roots]
