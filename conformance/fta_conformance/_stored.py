"""The former modules that pickles of reports and comparisons name."""

import sys

_FORMER_MODULES = {
    "_report": "fta_conformance._reporting.report",
    "_compare.comparison": "fta_porting.compare.comparison",
    "_models.compare.comparison": "fta_porting.compare.comparison",
}


def keep_former_modules() -> None:
    for former, home in _FORMER_MODULES.items():
        sys.modules[f"fta_conformance.{former}"] = sys.modules[home]
