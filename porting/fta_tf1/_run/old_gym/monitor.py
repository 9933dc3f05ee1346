"""Gym's `Monitor`: each episode's length and return, in the files that it wrote. It records no video."""

import atexit
import itertools
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium

from fta._plumbing.files import write_whole
from fta_tf1._run.old_gym.core import VERSION, Wrapper

_numbers = itertools.count()


class Monitor(Wrapper):
    def __init__(
        self,
        env: Any,
        directory: str,
        video_callable: Any = None,
        force: bool = False,
        resume: bool = False,
        write_upon_reset: bool = False,
        uid: str | None = None,
        mode: str | None = None,
    ) -> None:
        super().__init__(env)
        folder = Path(directory).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        earlier = [*folder.glob("openaigym.manifest.*.json"), *folder.glob("openaigym.episode_batch.*.json")]
        if earlier and not (force or resume):
            raise gymnasium.error.Error(f"{folder} holds an earlier run's results. Pass force=True or resume=True.")
        for file in earlier if force else ():
            file.unlink()
        if video_callable is not False:
            print("fta-run-tf1: Monitor records each episode's length and return, but no video.", file=sys.stderr)
        self.directory, self.episode_id, self._write_upon_reset = str(folder), 0, write_upon_reset
        self._run, self._type = f"{next(_numbers)}.{uid or os.getpid()}", "e" if mode == "evaluation" else "t"
        self._steps, self._return, self._total_steps = 0, 0.0, 0
        lists = ("timestamps", "episode_lengths", "episode_rewards", "episode_types")
        self._stats: dict[str, Any] = {"initial_reset_timestamp": None} | {key: [] for key in lists}
        atexit.register(self._write)  # Few programs close their environment.

    def reset(self, **options: Any) -> Any:
        self._stats["initial_reset_timestamp"] = self._stats["initial_reset_timestamp"] or time.time()
        self._stats["episode_types"].append(self._type)
        self._steps, self._return, self.episode_id = 0, 0.0, self.episode_id + 1
        if self._write_upon_reset:
            self._write()
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        _, reward, done, _ = outcome = self.env.step(action)
        self._steps, self._total_steps, self._return = self._steps + 1, self._total_steps + 1, self._return + reward
        if done:
            self._stats["timestamps"].append(time.time())
            self._stats["episode_lengths"].append(self._steps)
            self._stats["episode_rewards"].append(float(self._return))
        return outcome

    def close(self) -> None:
        self._write()
        atexit.unregister(self._write)
        self.env.close()

    def get_total_steps(self) -> int:
        return self._total_steps

    def get_episode_rewards(self) -> Any:
        return self._stats["episode_rewards"]

    def get_episode_lengths(self) -> Any:
        return self._stats["episode_lengths"]

    def _write(self) -> None:
        stats = f"openaigym.episode_batch.{self._run}.stats.json"
        about = {"gym_version": VERSION} | ({"env_id": self.spec.id} if self.spec else {})
        manifest = {"stats": stats, "videos": [], "env_info": about}
        for name, content in (stats, self._stats), (f"openaigym.manifest.{self._run}.manifest.json", manifest):
            write_whole(Path(self.directory, name), json.dumps(content).encode(), replace=True)
