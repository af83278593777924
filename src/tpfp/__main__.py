"""The process behind `tpfp` and `python -m tpfp`."""

import signal
import sys
from typing import NoReturn

from tpfp._inputs.extras import needs_extra


def main() -> NoReturn:
    # End at once and in silence, as other Unix commands do. Nothing needs cleaning up.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        with needs_extra("cli"):
            from tpfp._cli.commands import run
    except ModuleNotFoundError as error:
        print(f"tpfp: {error}", file=sys.stderr)
        sys.exit(2)
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
