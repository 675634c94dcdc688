"""``python -m optinfer`` is the ``optinfer`` command."""

import sys

from optinfer.cli import program

if __name__ == "__main__":
    sys.exit(program())
