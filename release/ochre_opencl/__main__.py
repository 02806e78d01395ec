"""Becomes the `ochre` command, which has to lie beside the driver."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the programs that `ochre run` starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(os.path.abspath(__file__)), "ochre")
    try:
        os.execv(command, ["ochre", *sys.argv[1:]])
    except OSError as cause:
        sys.exit(f"ochre: cannot run {command}: {cause.strerror}")


if __name__ == "__main__":
    main()
