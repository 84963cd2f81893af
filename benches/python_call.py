#!/usr/bin/env python3
"""Make one of table.py's steps through the Python package, and print the seconds that the call took."""

import sys
import time

# A notebook has these loaded before its first call.
import pandas  # noqa: F401
import pyarrow  # noqa: F401
from segmill import command

words = [word for word in sys.argv[1:] if not word.startswith("--")]
flags = (word[2:].partition("=") for word in sys.argv[1:] if word.startswith("--"))
options = {name.replace("-", "_"): value or True for name, _, value in flags}
named = 2 if words[0] == "fit" else 1
start = time.perf_counter()
command(" ".join(words[:named]), *words[named:], quiet=True, **options)
print(time.perf_counter() - start)
