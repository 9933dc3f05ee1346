"""The settings of `streaming`."""

from dataclasses import dataclass

from fta_experiments._runner.settings import Settings, setting
from fta_experiments._studies.streaming.streams import AWKWARD, LONGEST, REPORTED, TUNING

GROUPS = {
    "tuning": (*TUNING,),
    "reported": (*REPORTED,),
    "awkward": (*AWKWARD,),
    "sample": ("el-nino", "solar-flares", "party", "sea-drift"),
}


@dataclass(frozen=True)
class Streaming(Settings):
    streams: tuple[str, ...] = setting(
        ("tuning", "reported", "awkward"), f"any of the groups {', '.join(GROUPS)}", choices=GROUPS
    )
    warm_up: float = setting(0.1, "the first share of a stream, which is learned from but not scored", high=0.9)
    steps: int = setting(20_000, f"the most examples of a stream; none has more than {LONGEST:,}", low=2, high=10**6)
