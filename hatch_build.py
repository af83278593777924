"""Give a package index a README whose links work there.

An index cannot follow a link into the repository. With `TPFP_SOURCE_URL`, the address of the
repository on GitHub, links and pictures point to this version's tag. Without it, links become plain
text and pictures are left out.
"""

import os
import re
from pathlib import Path

from hatchling.metadata.plugin.interface import MetadataHookInterface

RELATIVE_LINK = re.compile(
    r"(?P<picture>!?)\[(?P<text>[^][]*)\]\((?!https?:|#)(?P<path>[^()\s]+)\)"
)


def for_index(readme, source_url, tag):
    def replace(link):
        picture, text, path = link.groups()
        if not source_url:
            return "" if picture else text
        view = "raw" if picture else "blob"
        return f"{picture}[{text}]({source_url.rstrip('/')}/{view}/{tag}/{path})"

    return RELATIVE_LINK.sub(replace, readme)


class Readme(MetadataHookInterface):
    def update(self, metadata):
        readme = Path(self.root, "README.md").read_text(encoding="utf-8")
        text = for_index(readme, os.environ.get("TPFP_SOURCE_URL"), f"v{metadata['version']}")
        metadata["readme"] = {"content-type": "text/markdown", "text": text}
