"""A sweep file, and its jobs in the authors' numbering."""

import difflib
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

SHARED = ("warmUpSteps", "bufferSize", "batchSize", "evalEverySteps", "numEvalEpisodes", "maxTotalSamples")
_MOST_JOBS, _MOST_CHECKED = 10**7, 1000


class SweepJob(NamedTuple):
    """`run` is also the seed. `params` has the job's settings, and `block` is the environment's block."""

    environment: str
    agent: str
    setting: int
    run: int
    params: dict[str, Any]
    block: dict[str, Any]


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    last = dict(pairs)
    if twice := [key for key, value in pairs if value is not last[key] and value != last[key]]:
        raise ValueError(f"it gives {twice[0]} twice, with different values")
    return last


class Sweep:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self.content = json.loads(path.read_bytes(), object_pairs_hook=_unambiguous)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} cannot be read as JSON: {error}") from error
        if not isinstance(self.content, dict):
            raise ValueError(f"{path} must hold a JSON object, but holds a {type(self.content).__name__}.")
        self._environments, self._agents = self._names("environment_names"), self._names("agent_names")
        self._runs = self.content.get("nruns", 30)
        if type(self._runs) not in (int, float) or not self._runs >= 1 or self._runs % 1:
            raise ValueError(f"{path}: nruns must be a whole number of 1 or more, but is {self._runs!r}.")
        self._counts = [int(self._runs) * math.prod(map(len, self._swept(agent).values())) for agent in self._agents]
        self.jobs = len(self._environments) * sum(self._counts)
        if self.jobs > _MOST_JOBS:
            raise ValueError(f"{path} defines {self.jobs:,} jobs, and the limit is {_MOST_JOBS:,}.")

    def _names(self, key: str) -> list[str]:
        names = self.content.get(key)
        if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
            found = f"is {names!r}" if key in self.content else "is missing"
            raise ValueError(f"{self._path}: {key} must be a list of one or more names, but {found}.")
        return names

    def _block(self, name: str) -> dict[str, Any]:
        block = self.content.get(name, {})
        if not isinstance(block, dict):
            raise ValueError(f"{self._path}: {name} must be an object of settings, but is {block!r}.")
        return block

    def _swept(self, agent: str) -> dict[str, list[Any]]:
        swept = self._block(agent).get("sweeps")
        if not isinstance(swept, dict):
            raise ValueError(f'{self._path} names the agent {agent}, but has no "{agent}": {{"sweeps": {{...}}}}.')
        for key, values in swept.items():
            if not isinstance(values, list) or not values:
                raise ValueError(f"{self._path}: {agent} must sweep {key} over a list of values, but has {values!r}.")
        return swept

    def notices(self) -> Iterator[str]:
        """What stands at the top level, and is not read."""
        names = [*self._environments, *self._agents]
        without_block, unused = {name.lower(): name for name in names if name not in self.content}, []
        for key, value in self.content.items():
            if key in (*SHARED, "environment_names", "agent_names", "nruns", *names):
                continue
            if not isinstance(value, dict):
                yield f"{key} has no effect at the top level of {self._path}."
            elif close := difflib.get_close_matches(key.lower(), without_block, 1, 0.8):
                yield f"The block {key} has no effect. If it is meant for {without_block[close[0]]}, spell it so."
            else:
                unused.append(key)
        if unused:
            yield f"These blocks have no effect, as the sweep does not list their names: {', '.join(unused)}."

    def saved_names(self) -> Iterator[tuple[str, str, Any]]:
        """Each environment and agent, with each name that the agent's files have."""
        for environment in self._environments:
            for agent in self._agents:
                names = self._swept(agent).get("saveName", [self._block(agent).get("saveName", agent)])
                yield from ((environment, agent, name) for name in names)

    def jobs_to_check(self) -> Iterator[int]:
        """The first run of every setting. If they are too many, of enough settings to hold each swept value."""
        every, first = self.jobs // int(self._runs) <= _MOST_CHECKED, 0
        for agent, count in [*zip(self._agents, self._counts, strict=True)] * len(self._environments):
            sizes = [len(values) for _, values in sorted(self._swept(agent).items())]
            strides = [math.prod(sizes[:place]) for place in range(len(sizes))]
            diagonal = (
                sum(step % size * stride for size, stride in zip(sizes, strides, strict=True))
                for step in range(max(sizes, default=1))
            )
            yield from (first + setting for setting in (range(math.prod(sizes)) if every else diagonal))
            first += count

    def varied(self, job: SweepJob) -> dict[str, Any]:
        """The settings that tell this job from the same agent's other settings."""
        return {key: job.params[key] for key, values in sorted(self._swept(job.agent).items()) if len(values) > 1}

    def job(self, index: int) -> SweepJob:
        place, index = divmod(index, sum(self._counts))
        turn = 0
        while index >= self._counts[turn]:
            index, turn = index - self._counts[turn], turn + 1
        environment, agent = self._environments[place], self._agents[turn]
        block, swept = self._block(environment), self._swept(agent)
        run, setting = divmod(index, math.prod(map(len, swept.values())))
        params = {key: source[key] for source in (self.content, block) for key in SHARED if key in source}
        params |= {key: value for key, value in self._block(agent).items() if key != "sweeps"}
        for key in sorted(swept):
            index, digit = divmod(index, len(swept[key]))
            params[key] = swept[key][digit]
        return SweepJob(environment, agent, setting, run, params, block)
