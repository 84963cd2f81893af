"""Progress: bars in a terminal or a notebook, and notes on standard error."""

import re
import sys
import warnings
from pathlib import Path
from typing import Any

# A stage that is over sooner gets no bar.
DELAY_SECONDS = 0.5
FLAG = re.compile(r"(?<![\w/\"-])--([a-z][a-z-]*)")


def in_keywords(message: str) -> str:
    """A message with `min_visitors` in place of --min-visitors."""
    return FLAG.sub(lambda flag: f"`{flag[1].replace('-', '_')}`", message)


def callers_level() -> int:
    """The stack level of the first code outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, level = frame.f_back, level + 1
    return level


class Progress:
    def __init__(self) -> None:
        self.has_bars = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self.bar: Any = None

    def stage(self, name: str, total: int | None, unit: str) -> None:
        self.rest()
        if self.has_bars:
            with warnings.catch_warnings():
                # It asks for ipywidgets, and works without.
                warnings.simplefilter("ignore")
                from tqdm.auto import tqdm

            units = {"unit": "B" if unit == "bytes" else f" {unit}", "unit_scale": unit in ("bytes", "users", "items")}
            self.bar = tqdm(desc=name, total=total, leave=False, delay=DELAY_SECONDS, **units)

    def rest(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None

    def reached(self, done: int) -> None:
        if self.bar is not None:
            self.bar.update(done - self.bar.n)

    def status(self, text: str) -> None:
        if self.bar is not None:
            self.bar.set_postfix_str(text, refresh=False)

    def note(self, text: str) -> None:
        if self.bar is not None:
            self.bar.clear()
        if text.startswith("Warning: "):
            warnings.warn(in_keywords(text.removeprefix("Warning: ")), stacklevel=callers_level())
        else:
            print(in_keywords(text), file=sys.stderr)
