"""The build hook that puts compiled kernels into the wheel, or a note on why it has none."""

import io
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = "tpfp/_runtime/precompiled"
SWITCHED_OFF = os.environ.get("TPFP_PRECOMPILE") == "0"
# The kernels are loaded by the names of their symbols, and glibc 2.17 has all of these.
IN_GLIBC_2_17 = re.compile(
    "mem(cmp|cpy|move|set)|(ceil|erf|erfc|exp|exp2|expm1|floor|fmod|frexp|ldexp|log|log1p|log2|pow"
    "|rint|sqrt)f?"
)
CHECKSUM_BYTES = 32


def platform_tag(kernels):
    """Name the oldest system that can load these files, as package indexes and installers do."""
    built_on = re.sub("[-.]", "_", sysconfig.get_platform())
    if built_on.startswith("macosx"):  # where Python itself may be universal, and the kernels not
        return "macosx_11_0_arm64" if platform.machine() == "arm64" else "macosx_10_15_x86_64"
    if built_on.startswith("linux") and platform.libc_ver()[0] == "glibc":
        if newer := sorted(
            name for name in libc_symbols(kernels) if not IN_GLIBC_2_17.fullmatch(name)
        ):
            print(f"The wheel is for this machine only, as it needs {newer}.", file=sys.stderr)
        else:
            return built_on.replace("linux", "manylinux_2_17")
    return built_on


def libc_symbols(kernels):
    """Return what the object files take from the process, other than from CPython or each other."""
    from elftools.elf.elffile import ELFFile

    needed = set()
    for path in kernels:
        table = ELFFile(io.BytesIO(path.read_bytes()[CHECKSUM_BYTES:])).get_section_by_name(
            ".symtab"
        )
        needed |= {s.name for s in table.iter_symbols() if s.name and s["st_shndx"] == "SHN_UNDEF"}
    return {name for name in needed if not name.startswith(("Py", "tpfp_"))}


class Precompile(BuildHookInterface):
    def dependencies(self):
        return [] if SWITCHED_OFF else [*self.metadata.core.dependencies, "pyelftools"]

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
            tag = platform_tag((site / FOLDER).glob("*.kernel"))
            build_data.update(pure_python=False, tag=f"py3-none-{tag}")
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
