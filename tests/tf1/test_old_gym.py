"""What a program under `fta-run-tf1` gets for `import gym`, against what Gym 0.15.7 itself gave."""

import copy
import itertools
import json
import pickle

import gymnasium
import numpy as np
import pytest

from fta_tf1._run import old_gym

gym = old_gym.gym()


def steps_until_done(env, action):
    env.reset()
    return next((count, step[3]) for count in itertools.count(1) if (step := env.step(action))[2])


def episodes(name):
    env, found = gym.make(name), []
    assert (env.seed(np.int64(3)), env.action_space.seed(4)) == ([3], [4])
    for _ in range(3):
        start, steps, done = env.reset(), 0, False
        while not done:
            (end, _, done, info), steps = env.step(env.action_space.sample()), steps + 1
        found.append((np.ravel(start)[0], steps, np.ravel(end)[0]))
    return found, info


@pytest.mark.parametrize(
    ("name", "expected", "info"),
    [
        ("CartPole-v1", [(0.0228123, 50, 0.4431966), (0.0126991, 28, -0.1343222), (0.025263, 15, 0.1800862)], []),
        ("FrozenLake-v0", [(0, 7, 5), (0, 5, 12), (0, 2, 5)], ["prob"]),
    ],
)
def test_a_seed_gives_the_episodes_that_gym_gave(name, expected, info):
    found = episodes(name)
    np.testing.assert_allclose(found[0], expected, atol=1e-6)
    assert list(found[1]) == info


def test_spaces_give_the_samples_that_gym_gave():
    spaces = gym.spaces
    parts = spaces.Tuple([spaces.Discrete(9), spaces.MultiBinary(3), spaces.MultiDiscrete([4, 7])])
    (space := spaces.Dict({"b": spaces.Box(-1, 1, (2,)), "a": parts})).seed(1)
    (number, binary, several), box = space.sample().values()
    assert json.dumps([number, binary.tolist(), several.tolist()]) == "[0, [1, 1, 1], [3, 3]]"
    np.testing.assert_allclose(box, [0.61478084, 0.02900014], atol=1e-8)
    assert (np.array([0.5, 1]) in space["b"], np.array([0.5, 2]) in space["b"]) == (True, False)


def test_a_seed_serves_at_once():
    env = gym.make("FrozenLake8x8-v0")
    env.reset(), env.step(0), env.seed(0)
    assert env.unwrapped.np_random.randint(1000, size=3).tolist() == [624, 334, 70]


def test_the_version_and_the_attributes_that_programs_read():
    assert gym.__version__ == "0.15.7"
    cart, lake = gym.make("CartPole-v0"), gym.make("FrozenLake-v0")
    assert json.dumps([cart.action_space.n, cart.spec.timestep_limit, lake.nS, lake.nA]) == "[2, 200, 16, 4]"
    assert (str(cart), cart.reset().dtype) == ("<TimeLimit<CartPoleEnv<CartPole-v0>>>", np.float64)
    assert np.isfinite(cart.observation_space.high).all()
    families = {spec.id: str(spec.entry_point).partition(":")[0] for spec in gym.envs.registry.all()}
    assert (families["Pendulum-v0"], families["Hopper-v2"]) == ("gym.envs.classic_control", "gym.envs.mujoco")


def test_a_limit_given_to_make_holds_for_that_environment_alone():
    assert steps_until_done(gym.make("MountainCar-v0", max_episode_steps=500), 1)[0] == 500
    assert steps_until_done(gym.make("MountainCar-v0"), 1)[0] == 200


@pytest.mark.parametrize(
    "limit",
    [{"max_episode_steps": 9}, {"timestep_limit": 9}, {"tags": {"wrapper_config.TimeLimit.max_episode_steps": 9}}],
)
def test_each_spelling_of_a_registered_limit(limit):
    gym.register(id="Short-v0", entry_point="gym.envs.classic_control:MountainCarEnv", **limit)
    assert steps_until_done(gym.make("Short-v0"), 1)[0] == 9


def test_a_subclass_of_a_built_in_environment_overrides_its_helpers():
    class Angle(gym.envs.classic_control.pendulum.PendulumEnv):
        def _get_obs(self):
            return self.state[:1]

    env = Angle(g=0.0)
    env.reset()
    env.state = np.array([1.0, 2.0])
    assert env.step([0.0])[::2] == (pytest.approx([1.1]), False)
    assert isinstance(gym.make("Pendulum-v0").unwrapped, gym.envs.classic_control.PendulumEnv)


def test_a_tabular_environment_and_the_oldest_names_of_methods():
    class Doubled(gym.Wrapper):
        def _step(self, action):
            state, reward, *rest = self.env.step(action)
            return state, 2 * reward, *rest

    table = {0: {0: [(0.0, 0, 9.0, False), (1.0, 1, 3.0, True)]}}
    env = Doubled(gym.envs.toy_text.discrete.DiscreteEnv(2, 1, table, [1, 0]))
    assert (env.reset(), env.step(0)) == (0, (1, 6.0, True, {"prob": 1.0}))


def test_the_wrappers_for_goals_and_actions():
    class Reach(gym.GoalEnv):
        action_space = gym.spaces.Box(-1, 1, (1,))
        observation_space = gym.spaces.Dict(goal=action_space, hand=action_space, other=action_space)

        def step(self, action):
            return {"hand": action, "goal": [0.5], "other": [0]}, 0.0, False, {}

    wrappers = gym.wrappers
    env = wrappers.FlattenObservation(wrappers.FilterObservation(wrappers.ClipAction(Reach()), ["hand", "goal"]))
    assert (env.step([7])[0].tolist(), env.observation_space.shape) == ([0.5, 1], (2,))


def test_monitor_records_episodes_and_keeps_an_earlier_run(tmp_path):
    with gym.wrappers.Monitor(gym.make("MountainCar-v0", max_episode_steps=4), tmp_path) as env:
        steps_until_done(env, 1), steps_until_done(env, 1)
    (stats,) = tmp_path.glob("openaigym.episode_batch.*.stats.json")
    assert json.loads(stats.read_text())["episode_rewards"] == env.get_episode_rewards() == [-4, -4]
    with pytest.raises(gym.error.Error, match="force=True or resume=True"):
        gym.wrappers.Monitor(env, tmp_path)


def test_the_time_limit_can_be_read_changed_and_taken_off():
    env = gym.make("MountainCar-v0")
    assert env._max_episode_steps == env.spec.max_episode_steps == 200
    for limit in 200, 7, 230:
        env._max_episode_steps = limit
        assert steps_until_done(env, 1) == (limit, {"TimeLimit.truncated": True})
    for bare in env.env, env.unwrapped:
        assert not any(bare.step(1)[2] for _ in range(250))


def test_an_environments_own_attributes_can_be_read_and_set():
    env = gym.make("CartPole-v1")
    env.reset()
    env.unwrapped.state = np.array([1.0, 0, 0, 0])
    twin = pickle.loads(pickle.dumps(copy.deepcopy(env)))
    assert (env.step(0)[0][0], env.x_threshold, env.action_space.n, twin.state[1]) == (1, 2.4, 2, 0)


def test_render_takes_the_mode(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    with gym.make("CartPole-v1") as env:
        env.reset()
        assert env.render(mode="rgb_array").shape == (400, 600, 3)


@pytest.mark.parametrize(
    ("retired", "today", "observations"),
    [
        ("Pendulum-v0", "Pendulum-v1", 3),
        ("LunarLander-v2", "LunarLander-v3", 8),
        ("Hopper-v2", "Hopper-v4", 11),
        ("Ant-v2", "Ant-v4", 111),
        ("Pusher-v2", "Pusher-v5", 23),
    ],
)
def test_a_retired_name_keeps_its_observations_and_says_what_stands_in(retired, today, observations, capsys):
    old_gym.registration._say_once.cache_clear()
    assert gym.make(retired).reset().shape == gym.make(retired).observation_space.shape == (observations,)
    assert capsys.readouterr().err.count(f"retired {retired}, so {today} stands in") == 1


def test_a_mujoco_class_by_its_old_entry_point():
    gym.register(id="MyAnt-v0", entry_point="gym.envs.mujoco.ant:AntEnv")
    assert gym.make("MyAnt-v0").reset().shape == (111,)


def test_an_unknown_name_gets_gymnasiums_error():
    with pytest.raises(gym.error.Error, match="CartPole"):
        gym.make("Cartpole-v1")


def test_a_programs_own_environment_and_wrappers():
    class Counter(gym.Env):
        action_space = gym.spaces.Discrete(9)

        def __init__(self, start):
            self.start = start

        def seed(self, seed=None):
            self.np_random, seed = gym.utils.seeding.np_random(seed)
            return [seed]

        def reset(self):
            self.count = self.start + self.np_random.randint(1)
            return self.count

        def step(self, action):
            self.count += action
            return self.count, 1.0, False, {}

    class Doubled(gym.ActionWrapper):
        def action(self, action):
            return 2 * action

    class Negated(gym.ObservationWrapper):
        def observation(self, observation):
            return -observation

    class Halved(gym.RewardWrapper):
        def reward(self, reward):
            return reward / 2

    gym.envs.registration.register(id="Counter-v0", entry_point=Counter, max_episode_steps=3, kwargs={"start": 5})
    env = Halved(Negated(Doubled(gym.make("Counter-v0"))))
    assert (env.seed(1), env.reset(), env.step(2), env.count) == ([1], -5, (-9, 0.5, False, {}), 9)
    assert (steps_until_done(env, 0)[0], env.action_space.n, type(env.unwrapped)) == (3, 9, Counter)
    assert "Counter-v0" not in gymnasium.registry


@pytest.mark.parametrize("wrapped", [False, True])
def test_another_packages_gymnasium_environment(wrapped, monkeypatch):
    class Noise(gymnasium.Env):
        action_space = observation_space = gymnasium.spaces.Discrete(1000)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return seed or 0, {}

    entry_point = (lambda: gymnasium.Wrapper(Noise())) if wrapped else Noise
    name = f"Noise{wrapped}-v0"
    monkeypatch.setitem(gymnasium.registry, name, gymnasium.envs.registration.EnvSpec(name, entry_point))
    env = gym.make(name)
    env.seed(7)
    assert (env.reset(), env.reset(), env.np_random.randint(1), type(env.action_space.n)) == (7, 0, 0, int)
