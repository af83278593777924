"""The process behind `tpfp` and `python -m tpfp`."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from tpfp._inputs.messages import needs_extra


class _SkipUnusedLibraries:
    """Arrow imports pandas and Numba SciPy if they can, which takes half a second for nothing."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(f"The tpfp command does not load {name}.", name=name)


def main() -> NoReturn:
    # End at once and in silence, as other Unix commands do. Nothing needs cleaning up.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a name's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(200_000)  # or a dict for each of many groups would start many searches
    sys.meta_path.insert(0, _SkipUnusedLibraries())
    try:
        with needs_extra("cli"):
            from tpfp._cli.commands import run
    except ModuleNotFoundError as error:
        with suppress(OSError):
            os.write(2, f"tpfp: {error}\n".encode())
        sys.exit(2)
    code = run(sys.argv[1:])
    try:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except OSError:
        os._exit(2)  # or Python would try again as it exits, and change the code to 120
    gc.freeze()  # or exiting would search all of Numba's objects for garbage
    sys.exit(code)


if __name__ == "__main__":
    main()
