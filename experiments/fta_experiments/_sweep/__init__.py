"""The command `fta-sweep`, which runs the FTA authors' sweep files."""

from fta_experiments._sweep.command import main

__all__ = ["main"]
