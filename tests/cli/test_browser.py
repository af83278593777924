"""The pages in a real browser. `make browser` installs one; without it these tests skip."""

import json
import os
import re
import shutil
import subprocess
import threading
from contextlib import chdir
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cli.pages import COMMANDS, TABLE, Markup
from tpfp._cli.commands import run

BROWSER = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
WIDTHS = {"desk": 1280, "phone": 360, "paper": 688}  # the last is A4 within its margins
# The frames may run no scripts. This one measures them from outside.
MEASURE = """<pre></pre><script>onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument;
    const all = selector => [...page.querySelectorAll(selector)];
    const overflows = box => box.scrollWidth > box.clientWidth + 1;
    found[frame.name] = {
      height: page.body.scrollHeight,
      verdict: page.querySelector("h1").getBoundingClientRect().bottom,
      scales: all("img").map(image => image.naturalWidth && image.width / image.naturalWidth),
      clipped: all("section > .scroll").filter(overflows).length,
    };
    all("details").forEach(fold => fold.open = true);
    found[frame.name].rows = all("tbody tr").filter(row => row.offsetHeight).length;
    found[frame.name].overflows = overflows(page.documentElement);
  }
  document.querySelector("pre").textContent = JSON.stringify(found);
}</script>"""

pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium: make browser")


def browse(folder, *arguments):
    command = [BROWSER, *FLAGS, f"--user-data-dir={folder}/profile", *arguments]
    return subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()


def measured(folder):
    """Return the layout of each page at each width, and all that the browser asked for."""
    frames = []
    for name in COMMANDS:
        # Without its policy, a page would fetch whatever it names.
        source = re.sub("<meta http-equiv.*", "", (folder / f"{name}.html").read_text("utf-8"))
        printed = source.replace("screen and", "print and").replace(
            "@media print {", "@media all {"
        )
        for medium, width in WIDTHS.items():
            file = f"{name}-{medium}.html"
            (folder / file).write_text(printed if medium == "paper" else source, "utf-8")
            frames.append(
                f'<iframe name="{name} {medium}" src="{file}" width="{width}" height="800" '
                'sandbox="allow-same-origin"></iframe>'
            )
    (folder / "index.html").write_text(f'<link rel="icon" href="data:,">{MEASURE}{"".join(frames)}')
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            shown = browse(folder, "--dump-dom", f"http://127.0.0.1:{server.server_port}/")
        finally:
            server.shutdown()
    return json.loads(re.search("<pre>(.*?)</pre>", shown)[1]), asked


def test_every_page_at_a_desk_on_a_phone_and_on_paper(tmp_path):
    with chdir(tmp_path):
        TABLE.to_parquet("p.parquet")
        for name, arguments in COMMANDS.items():
            assert run([*arguments, f"--html={name}.html"]) in (0, 1)
    layouts, asked = measured(tmp_path)
    assert sorted(asked) == sorted(["/", *(f"/{key.replace(' ', '-')}.html" for key in layouts)])
    assert len(layouts) == len(COMMANDS) * len(WIDTHS)
    for key, layout in layouts.items():
        name, medium = key.split()
        assert not layout["overflows"], key
        assert layout["verdict"] < 300, key
        assert layout["height"] < 7000, key
        assert min(layout["scales"]) > (0.55 if medium == "paper" else 0.8), key
        may_scroll = medium != "paper" and name not in ("check", "slices", "compare")
        assert may_scroll or not layout["clipped"], key
    assert layouts["slices phone"]["rows"] == len(Markup.of(tmp_path / "slices.html").rows) - 4


def test_thousands_of_slices_print_on_a_few_sheets(tmp_path):
    with chdir(tmp_path):
        TABLE.to_parquet("p.parquet")
        run([*COMMANDS["slices"], "--html=h.html"])
    browse(tmp_path, f"--print-to-pdf={tmp_path}/h.pdf", (tmp_path / "h.html").as_uri())
    assert 1 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "h.pdf").read_bytes())) <= 4
