#!/usr/bin/env python3
"""Write PREFIX.train.npz and PREFIX.test.npz, with a tenth of a SciPy matrix's cells in the second.

split.py MATRIX.npz PREFIX
"""

import sys

import scipy.sparse as sp
from clickstream import split

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for name, part in zip(("train", "test"), split(sp.load_npz(sys.argv[1]), seed=1)):
        sp.save_npz(f"{sys.argv[2]}.{name}.npz", part, compressed=False)
