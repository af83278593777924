"""A wheel's tag names the oldest system that can load its kernels."""

import platform
import sys
import sysconfig

import pytest
from packaging.tags import mac_platforms

from precompile import hook
from tpfp._runtime import cache, linker, loader, targets

ELF = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux's tag depends on the symbols.")


@pytest.fixture
def tag_on(monkeypatch):
    def tag(python, machine="", libc="", kernels=()):
        monkeypatch.setattr(sysconfig, "get_platform", lambda: python)
        monkeypatch.setattr(platform, "machine", lambda: machine)
        monkeypatch.setattr(platform, "libc_ver", lambda: (libc, "2.36"))
        return hook.platform_tag(kernels)

    return tag


def calling(intrinsic, folder):
    """Return a kernel's file whose code LLVM turns into a call of the C library."""
    text = f"""
        declare double @llvm.{intrinsic}.f64(double)
        define double @tpfp_f(double %x) {{
            %y = call double @llvm.{intrinsic}.f64(double %x)
            ret double %y
        }}
    """
    cache.write(folder, intrinsic, linker.library(text, {"tpfp_f"}, targets.chosen()))
    return folder / f"{intrinsic}.kernel"


@pytest.mark.parametrize("python", ["macosx-15.6-arm64", "macosx-10.9-universal2"])
@pytest.mark.parametrize("machine", ["arm64", "x86_64"])
def test_a_mac_installs_what_it_built(tag_on, python, machine):
    assert tag_on(python, machine) in mac_platforms((15, 0), machine)


def test_windows_and_musl(tag_on):
    assert tag_on("win-amd64") == "win_amd64"
    assert tag_on("linux-x86_64") == "linux_x86_64"


@ELF
def test_linux_is_manylinux_unless_a_kernel_needs_an_unknown_symbol(tag_on, tmp_path):
    known, unknown = calling("log", tmp_path), calling("cos", tmp_path)
    assert hook.libc_symbols([known, unknown]) == {"log", "cos"}
    assert tag_on("linux-aarch64", libc="glibc", kernels=[known]) == "manylinux_2_17_aarch64"
    assert tag_on("linux-aarch64", libc="glibc", kernels=[known, unknown]) == "linux_aarch64"


def test_whatever_a_kernel_may_call_suits_manylinux():
    assert all(map(hook.IN_GLIBC_2_17.fullmatch, (s for s in loader.SYMBOLS if s[:2] != "Py")))
