"""`python -m tests.table.listing` writes the table of metrics into the manual."""

import re
from pathlib import Path

import tpfp

PAGE = Path(__file__).parents[2] / "docs" / "measure.md"


def page_with_the_list():
    table, better = tpfp.list_metrics(), {True: "higher", False: "lower", None: ""}
    columns = (
        table[key].tolist() for key in ("name", "higher_is_better", "averages", "description")
    )
    lines = ["| Name | Better | Averages | Meaning |", "| --- | --- | --- | --- |"] + [
        f"| `{name}` | {better[higher]} | {'yes' * averages} | {about} |"
        for name, higher, averages, about in zip(*columns, strict=True)
    ]
    listing = "\n".join(["", "", *lines, "", ""])
    return re.sub(
        r"(?s)(?<=table -->).*?(?=<!-- end)", lambda _: listing, PAGE.read_text("utf-8"), count=1
    )


if __name__ == "__main__":
    PAGE.write_text(page_with_the_list(), "utf-8")
