"""The build hook that puts compiled kernels into the wheel, or a note on why it has none."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = "tpfp/_runtime/precompiled"
SWITCHED_OFF = os.environ.get("TPFP_PRECOMPILE") == "0"


class Precompile(BuildHookInterface):
    def dependencies(self):
        return [] if SWITCHED_OFF else self.metadata.core.dependencies

    def initialize(self, version, build_data):
        if version == "editable":  # its source may change at any time
            return
        self.scratch = tempfile.TemporaryDirectory()
        site = Path(self.scratch.name)
        shutil.copytree(Path(self.root, "src"), site, ignore=_leftovers, dirs_exist_ok=True)
        if reason := "TPFP_PRECOMPILE was 0" if SWITCHED_OFF else self.failure_to_compile(site):
            note = f"tpfp was built without kernels, so each is compiled on first use: {reason}"
            self.app.display_warning(note)
            shutil.rmtree(site / FOLDER, ignore_errors=True)
            (site / FOLDER).mkdir()
            (site / FOLDER / "absent.txt").write_text(note, encoding="utf-8")
        else:  # the kernels use CPython's stable API, and run on any version
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["force_include"][str(site / FOLDER)] = FOLDER

    def failure_to_compile(self, site):
        """Build in another process, so that not even a crash stops the install."""
        # pip's isolated build passes its packages in PYTHONPATH.
        paths = filter(None, [str(site), self.root, os.environ.get("PYTHONPATH")])
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")} | {
            "PYTHONPATH": os.pathsep.join(paths),
            "NUMBA_OPT": "0",  # Numba's own machine code is never run, so it may as well be quick
            "NUMBA_CACHE_DIR": str(site / "unused"),
        }
        command = [sys.executable, "-m", "precompile.build"]
        built = subprocess.run(command, env=environment, cwd=site, stderr=subprocess.PIPE)
        errors = built.stderr.decode(errors="replace")
        sys.stderr.write(errors)
        last_words = errors.strip().rpartition("\n")[2]
        return built.returncode and (last_words or f"the build ended with {built.returncode}")

    def finalize(self, version, build_data, artifact_path):
        if version != "editable":
            self.scratch.cleanup()


_leftovers = shutil.ignore_patterns("__pycache__", "precompiled")
