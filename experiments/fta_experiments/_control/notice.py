"""Messages about what runs differently from what was asked."""

import sys
from functools import cache


@cache
def notice(message: str) -> None:
    """Say it once, however many jobs it concerns."""
    print(f"Notice: {message}", file=sys.stderr)
