"""The `segmill` command."""

import signal
import sys

from . import _native

# The interpreter is resident too, and counts against --memory.
INTERPRETER_BYTES = 12 << 20


def main() -> int:
    # The program watches for Ctrl-C itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["segmill", *sys.argv[1:]], INTERPRETER_BYTES)


if __name__ == "__main__":
    sys.exit(main())
