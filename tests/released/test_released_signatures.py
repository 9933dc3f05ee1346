"""A program that was written against a release still runs."""

import json
import pkgutil
from pathlib import Path

import pytest

from tests.released import samples

# This release has every call of those before it.
SIGNATURES = json.loads((Path(__file__).parent / "0.2.0" / "signatures.json").read_bytes())
CHANGED_DEFAULTS = {("fta_torch:Sliding", "lr"): "0.003"}  # Each has its step in the changelog.


@pytest.mark.parametrize("package", sorted({name.partition(":")[0] for name in SIGNATURES}))
def test_every_released_call_is_still_accepted(package):
    released = {name: each for name, each in SIGNATURES.items() if name.startswith(f"{package}:")}
    for name, old in released.items():
        found = pkgutil.resolve_name(name)
        if old is None:  # A property.
            continue
        new = samples.parameters(found)
        old = [[*each[:2], CHANGED_DEFAULTS.get((name, each[0]), each[2])] for each in old]
        if package == "fta_flax.linen":  # Flax puts its own two after a module's fields.
            old, new = ([each for each in both if each[0] not in ("parent", "name")] for both in (old, new))
        required = {each[0] for each in old if each[2] == "required"}  # These may gain a default.
        new = [[*each[:2], "required"] if each[0] in required else each for each in new]
        positional = [each for each in old if each[1].startswith("POSITIONAL")]
        assert new[: len(positional)] == positional, name
        assert [each for each in old if each not in new] == [], name
        assert [each for each in new if each not in old and each[2] == "required" and "VAR" not in each[1]] == [], name
