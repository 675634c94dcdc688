"""``python -m optinfer`` is the ``optinfer`` command."""

import sys

from optinfer.cli import main

if __name__ == "__main__":
    sys.exit(main())
