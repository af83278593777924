"""The README that a package index shows has no link into the repository."""

import re
from pathlib import Path

from hatch_build import for_index

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
SOURCE = "https://example.org/tpfp"


def targets(text):
    return re.findall(r"\]\(([^)]*)\)", text)


def test_every_link_points_to_a_file_of_the_release():
    links = targets(for_index(README, SOURCE, "v1"))
    assert len(links) == len(targets(README)) > 0
    for link in links:
        view, path = re.fullmatch(rf"{SOURCE}/(raw|blob)/v1/([^#]+).*", link).groups()
        assert (ROOT / path).is_file()
        assert (view == "raw") == path.endswith((".png", ".svg"))


def test_without_an_address_links_become_text():
    assert for_index("![A](a.png)See [this](b.md#c).", None, "v1") == "See this."
    assert targets(for_index(README, None, "v1")) == []
