"""Copy the scripts that asv's site loads from CDNs into the site, so that it also draws offline."""

import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

FLOT, BOOTSTRAP = "flot@0.8.3", "bootstrap@3.1.1"
# The file that the page asks for: the npm package that has it, and where.
ASSETS = {
    "jquery-3.3.1.min.js": ("jquery@3.3.1", "dist/jquery.min.js"),
    "jquery.flot.min.js": (FLOT, "jquery.flot.js"),
    "jquery.flot.time.min.js": (FLOT, "jquery.flot.time.js"),
    "jquery.flot.selection.min.js": (FLOT, "jquery.flot.selection.js"),
    "jquery.flot.categories.min.js": (FLOT, "jquery.flot.categories.js"),
    "jquery.flot.orderBars.js": ("flot-orderbars@1.0.0", "js/jquery.flot.orderBars.js"),
    "stupidtable.min.js": ("stupid-table-plugin@1.1.3", "stupidtable.min.js"),
    "md5.min.js": ("blueimp-md5@2.19.0", "js/md5.min.js"),
    "bootstrap.min.js": (BOOTSTRAP, "dist/js/bootstrap.min.js"),
    "bootstrap.min.css": (BOOTSTRAP, "dist/css/bootstrap.min.css"),
}


def bundle(site, npm):
    index = site / "index.html"
    page = index.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        for name, (package, path) in ASSETS.items():
            packed = subprocess.check_output([npm, "pack", "-s", package], cwd=folder, text=True)
            with tarfile.open(Path(folder, packed.strip())) as archive:
                (site / name).write_bytes(archive.extractfile(f"package/{path}").read())
            page = re.sub(
                rf'"https://[^"]*/{re.escape(name)}" integrity="[^"]*"', f'"{name}"', page
            )
    index.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    if npm := shutil.which("npm"):
        bundle(Path(sys.argv[1]), npm)
    else:
        print("npm is not installed, so the site will load its scripts from the internet.")
