"""What a program under `fta-run-tf1` gets for `import gym`, against Gymnasium itself."""

import copy
import itertools

import gymnasium
import numpy as np
import pytest

from fta_tf1._run import old_gym

gym = old_gym.gym()


def steps_until_done(env, action):
    env.reset()
    return next((count, step[3]) for count in itertools.count(1) if (step := env.step(action))[2])


def test_seed_reset_and_step_give_gymnasiums_episodes():
    old, new = gym.make("CartPole-v1"), gymnasium.make("CartPole-v1")
    assert old.seed(np.int64(3)) == [3]
    for seed in 3, None:  # A seed serves once, so the second episode is another.
        np.testing.assert_array_equal(old.reset(), new.reset(seed=seed)[0])
        done = False
        while not done:
            (observation, reward, done, info), expected = old.step(1), new.step(1)
            assert (observation.tolist(), reward, done) == (expected[0].tolist(), *expected[1:3])
        assert not info.get("TimeLimit.truncated")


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
    twin = copy.deepcopy(env)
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
    assert gym.make(retired).reset().shape == gym.make(retired).observation_space.shape == (observations,)
    assert capsys.readouterr().err.count(f"retired {retired}, so {today} stands in") == 1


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
