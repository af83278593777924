"""`tpfp track`: the library's history, from files with times as people save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tpfp
from tpfp._cli.io import dataset, files, passes, spill, text
from tpfp._inference.tracking import streamed

START = pd.Timestamp("2026-03-02")


def predictions(days=16, rows=240, fault=12):
    rng = np.random.default_rng(0)
    size = days * rows
    day = np.arange(size) // rows
    land = rng.choice(["<b>uk", "de"], size)
    y = rng.random(size) < 0.4
    skill = np.where((day >= fault) & (land == "<b>uk"), -1, 2)
    score = 1 / (1 + np.exp(1 - skill * y - rng.standard_normal(size)))
    time = START + pd.to_timedelta(day * 86_400 + rng.integers(0, 86_400, size), "s")
    frame = {"id": range(size), "label": y * 1, "score": score.round(4), "land": land, "time": time}
    return pd.DataFrame(frame).sample(frac=1, random_state=0)


FRAME = predictions()
DAYS = FRAME.time.dt.strftime("%Y-%m-%d")


@pytest.fixture
def track(tpfp_on):
    def run(frame, *options, every="day", **settings):
        content = None if frame is None else frame.to_csv(index=False)
        options = *options, *(["--every", every] if every else [])
        period = [] if "--period" in options else ["--period", "time"]
        return tpfp_on(content, *period, *options, command="track", **settings)

    return run


def assert_same(fields, history):
    assert [one["metric"] for one in fields["series"]] == history.metric.tolist()
    for name in ("value", "low", "high", "rows", "labelled", "waiting"):
        found = np.array([one[name] for one in fields["series"]], float)
        np.testing.assert_allclose(found, getattr(history, name), rtol=1e-9)
    assert fields["passed"] == history.passed
    assert [one["noticed"] for one in fields["alerts"]] == history.alerts["noticed"]


@pytest.fixture
def spilled(monkeypatch):
    """Make the rows too many to hold, and return a list that grows when some go to disk."""
    monkeypatch.setattr(spill, "HELD_ROWS", 700)
    monkeypatch.setattr(text, "BLOCK_SIZE", 20_000)
    calls, flush = [], spill.Spill.flush
    monkeypatch.setattr(spill.Spill, "flush", lambda self: calls.append(flush(self)))
    return calls


@pytest.mark.parametrize("on_disk", [False, True])
def test_it_gives_the_librarys_history(track, on_disk, request):
    if on_disk:
        request.getfixturevalue("spilled")
    frame = FRAME.assign(weight=1 + FRAME.id % 3, odd=FRAME.id % 2)
    frame["label"] = frame.label.where((DAYS < "2026-03-17") | (frame.id % 4 == 0))
    done = track(frame, "--by", "land", "--by", "odd", "--weight", "weight", "--json")
    by = frame[["land", "odd"]]
    assert_same(
        done.json, tpfp.track(frame.label, frame.score, DAYS, by=by, sample_weight=frame.weight)
    )
    (alert,) = done.json["alerts"]
    assert (done.code, alert["slice"], alert["since"]) == (1, {"land": "<b>uk"}, "2026-03-14")
    assert None in [one["slice"] for one in alert["also"]]
    assert "Labels are still arriving since 2026-03-17" in done.json["summary"]


@pytest.mark.parametrize(
    ("metrics", "on_disk"),
    [
        (["roc_auc", "average_precision", "log_loss", "positive_rate"], False),
        (["f1", "mcc", "recall", "accuracy", "brier"], False),
        (["mae", "mean_loss"], False),
        (["roc_auc", "ks"], True),
        (["ece"], True),
    ],
)
@pytest.mark.parametrize("order", ["id", "score"])
def test_summaries_serve_unless_a_method_draws_at_random(track, spilled, metrics, on_disk, order):
    frame = FRAME.assign(tiny=FRAME.id % 40 == 0, day=DAYS).sort_values(order)
    frame["label"] = frame.label.where(frame.day < "2026-03-16")
    by = [] if on_disk else ["land", "tiny"]
    options = [*(f"--metric={name}" for name in metrics), *(f"--by={key}" for key in by)]
    done = track(frame, *options, "--json")
    by = {key: frame[key] for key in by}
    assert_same(done.json, tpfp.track(frame.label, frame.score, frame.day, metrics=metrics, by=by))
    assert bool(spilled) == on_disk


def test_too_many_distinct_scores_go_to_disk(track, spilled, monkeypatch):
    monkeypatch.setattr(streamed, "MOST_PIVOTS", 100)
    assert_same(track(FRAME, "--json").json, tpfp.track(FRAME.label, FRAME.score, DAYS))
    assert spilled


def test_a_pipe_is_read_once(track, spilled, monkeypatch):
    monkeypatch.setattr(passes, "_stamp", lambda _: None)
    reads, pages = [], dataset.Dataset.pages
    monkeypatch.setattr(dataset.Dataset, "pages", lambda self: reads.append(1) or pages(self))
    done = track(FRAME, "--json")
    assert len(reads) == 1
    assert_same(done.json, tpfp.track(FRAME.label, FRAME.score, DAYS))
    assert spilled


def test_bands_of_a_number(track):
    frame = FRAME.assign(amount=FRAME.id % 97)
    done = track(frame, "--bands", "amount", "--metric", "brier", "--json")
    by = {"amount": tpfp.bands(frame.amount)}
    history = tpfp.track(frame.label, frame.score, DAYS, metrics="brier", by=by)
    assert_same(done.json, history)
    assert done.json["series"][-1]["slice"] == {"amount": history.label[-1]}
    assert "cannot name the column of --period" in track(frame, "--bands", "time").refusal


@pytest.mark.usefixtures("spilled")
def test_all_parts_are_read_alike(track):
    last = FRAME.time == FRAME.time.max()
    done = track(FRAME.assign(score=FRAME.score + last), "--json")
    assert [one["metric"] for one in done.json["series"]] == ["roc_auc", "average_precision"]
    true = np.where(last, "owl", np.where(FRAME.label, "cat", "dog"))
    predicted = np.where(FRAME.score > 0.5, "cat", "dog")
    frame = pd.DataFrame({"label": true, "pred": predicted, "time": FRAME.time})
    done = track(frame, "--metric", "recall_per_class", "--json")
    assert_same(done.json, tpfp.track(true, predicted, DAYS, metrics="recall_per_class"))


SECONDS = (FRAME.time - pd.Timestamp(0)).dt.total_seconds().astype(int)
FORMS = [
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%d %H:%M:%S-05:00",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y/%m/%d %H:%M",
    "%Y%m%dT%H%M%S",
    "%Y%m%d%H%M%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d/%m/%Y %H:%M",
    "%d.%m.%y %H:%M",
    "%a, %d %b %Y %H:%M:%S +0000",
    "%d-%b-%y %H:%M",
]


@pytest.mark.parametrize("every", ["hour", "day"])
@pytest.mark.parametrize("times", [*FORMS, 1, 1.0, 1000, 10**9])
def test_times_as_people_save_them(track, times, every):
    column = FRAME.time.dt.strftime(times) if isinstance(times, str) else SECONDS * times
    done = track(FRAME.assign(time=column), "--metric", "brier", "--json", every=every)
    form = "%Y-%m-%dT%H:00" if every == "hour" else "%Y-%m-%d"
    expected = FRAME.time.dt.strftime(form).value_counts().sort_index()
    assert done.json["periods"] == expected.index.tolist()
    assert done.json["series"][0]["rows"] == expected.tolist()


@pytest.mark.parametrize(
    ("column", "every", "periods"),
    [
        (FRAME.time, "week", ["2026-03-02", "2026-03-09", "2026-03-16"]),
        (FRAME.time, "month", ["2026-03"]),
        (DAYS.str.replace("-", ""), "week", ["2026-03-02", "2026-03-09", "2026-03-16"]),
        (FRAME.id % 3 * 5, None, [0, 5, 10]),
        ("run " + (FRAME.id % 3 * 5).astype(str), None, ["run 0", "run 5", "run 10"]),
        (np.where(FRAME.id % 2, "Dec 2025", "Apr 2026"), None, ["2025-12", "2026-04"]),
        (np.where(FRAME.id % 2, "12/30/2025", "1/2/2026"), None, ["2025-12-30", "2026-01-02"]),
    ],
)
def test_other_periods(track, column, every, periods):
    done = track(FRAME.assign(time=column), "--json", every=every)
    assert (done.code, done.json["periods"]) == (0, periods)
    assert done.json["summary"].startswith("Tested nothing")


def test_typed_times_and_partitions(track, monkeypatch):
    monkeypatch.setattr(files, "PARQUET_PAGE_ROWS", 1000)
    expected = track(FRAME, "--json").json["series"]
    FRAME.assign(time=FRAME.time.dt.tz_localize("Asia/Tokyo")).to_parquet("zoned.parquet")
    FRAME.assign(time=FRAME.time.dt.date).to_parquet("dates.parquet")
    FRAME.to_json("p.jsonl", orient="records", lines=True, date_format="iso")
    FRAME.assign(time=DAYS).to_parquet("hive", partition_cols=["time"])
    for day, rows in FRAME.groupby(FRAME.time.dt.day):
        for folder in (f"text/time=2026-03-{day:02}", f"parts/year=2026/month=3/day={day}"):
            Path(folder).mkdir(parents=True)
            rows.drop(columns="time").to_csv(f"{folder}/0.csv", index=False)
    outcomes = [
        *(
            track(None, "--json", files=[name])
            for name in ("zoned.parquet", "dates.parquet", "p.jsonl")
        ),
        *(track(None, "--json", files=[name], every=None) for name in ("hive", "text/*/*.csv")),
        track(None, "--period", "day", "--json", files=["parts/**/*.csv"], every=None),
    ]
    for done in outcomes:
        assert done.json["periods"] == sorted({*DAYS})
        assert done.json["series"][0]["value"] == expected[0]["value"]


def test_labels_that_a_truth_file_lacks_are_late(track):
    known = (DAYS < "2026-03-13") | (FRAME.label == 0)
    FRAME[known][["id", "label"]].to_csv("truth.csv", index=False)
    done = track(FRAME.drop(columns="label"), "--truth", "truth.csv", "--id", "id", "--json")
    assert_same(done.json, tpfp.track(FRAME.label.where(known), FRAME.score, DAYS))
    assert done.code == 0


def test_no_labels_class_scores_and_plain_numbers(track):
    done = track(FRAME.drop(columns="label"), "--metric", "positive_rate", "--json")
    assert_same(done.json, tpfp.track(None, FRAME.score, DAYS))
    late = FRAME.assign(label=FRAME.label.where(DAYS < "2026-03-17"))
    done = track(late, "--metric", "mae", "--json")
    assert_same(done.json, tpfp.track(late.label, late.score, DAYS, metrics="mae"))
    frame = late.assign(p_0=1 - FRAME.score, p_1=FRAME.score)
    done = track(frame, "--class-scores", "p_*", "--metric", "log_loss", "--json")
    assert_same(done.json, tpfp.track(late.label, late.score, DAYS, metrics="log_loss"))


def test_the_exit_code_follows_the_loss(track):
    repaired = pd.concat(
        [FRAME, predictions(fault=99).assign(time=FRAME.time + pd.Timedelta(days=16))]
    )
    assert track(FRAME, "--metric", "roc_auc", "--margin", "0.4").code == 0
    done = track(repaired, "--by", "land")
    assert done.code == 0
    assert "repaired 2026-03-18" in done.out
    assert "1 loss was repaired." in done.out


def test_text_markdown_page_and_picture(track):
    outputs = "--markdown", "p.md", "--html", "p.html", "--plot", "p.svg"
    done = track(FRAME, "--by", "land", "--metric", "roc_auc", *outputs)
    assert done.code == 1
    assert done.out.endswith("(since 2026-03-14, noticed 2026-03-14).\n")
    assert "IN FORCE  roc_auc  land=<b>uk" in done.out
    assert "2026-03-14" in Path("p.md").read_text(encoding="utf-8")
    page = Path("p.html").read_text(encoding="utf-8")
    assert "worse since 2026-03-14, in land=&lt;b&gt;uk" in page
    assert "<b>uk" not in page
    assert Path("p.svg").stat().st_size


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"every": None}, "Pass --every"),
        ({"time": np.where(FRAME.id % 2, "3/4/2026", "4/3/2026")}, {}, "day or the month"),
        ({"time": "Monday"}, {}, "'Monday' is not a date with a year"),
        ({"time": FRAME.id % 2 + 1}, {}, "leave --every out"),
        ({"time": 20261345}, {}, "is not a date"),
        ({"time": np.where(FRAME.id % 2, "Jan", "Feb")}, {"every": None}, "does not sort by time"),
        ({"time": DAYS.where(FRAME.id > 0, "NaT")}, {}, "column 'time': the value is missing"),
        ({"label": np.nan}, {}, "every label is missing"),
        ({"probability": 0.5}, {}, "track follows one model"),
    ],
)
def test_refusals(track, change, options, message):
    assert message in track(FRAME.assign(**change), **options).refusal
