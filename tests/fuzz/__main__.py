"""Fit random problems, and print a line for each that fails."""

import argparse
import sys

from .generator import SHAPES
from .kinds import KINDS
from .verdict import failures

parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
parser.add_argument("size", choices=SHAPES)
parser.add_argument("first", type=int, help="the first seed")
parser.add_argument("count", type=int, help="the number of problems")
parser.add_argument("--kind", choices=KINDS, default="floats", help="what holds X")
size, first, count, kind = vars(parser.parse_args()).values()

failed = 0
for line in failures(size, range(first, first + count), kind):
    print(line, flush=True)
    failed += 1
print(f"{failed} of {count} failed", file=sys.stderr)
sys.exit(failed > 0)
