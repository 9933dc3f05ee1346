"""TD on a five-state random walk in JAX, with every step size in one `lax.scan`."""

import jax
import jax.numpy as jnp
import numpy as np

import fta

ALPHAS = jnp.geomspace(1e-4, 10, 6)
FEATURES = 3 * jnp.eye(7)[:, 1:-1]  # States 0 and 6 end the episode, and have no features.
TRUE_VALUES = jnp.arange(1, 6) / 6


def learn(rule, moves):
    def step(carry, move):
        w, state = carry
        following = state + move
        ended = (following == 0) | (following == 6)
        reward, discount = jnp.float32(following == 6), jnp.float32(~ended)
        w = fta.td_update(w, FEATURES[state], reward, discount, FEATURES[following], alpha=ALPHAS, rule=rule)
        return (w, jnp.where(ended, 3, following)), None

    (w, _), _ = jax.lax.scan(step, (jnp.zeros((len(ALPHAS), 5)), 3), moves)
    return np.sqrt(np.mean((fta.predict(w, FEATURES[1:-1, None]) - TRUE_VALUES[:, None]) ** 2, axis=0))


def main(steps=20_000, seed=0):
    moves = jax.random.rademacher(jax.random.key(seed), (steps,))
    errors = {repr(rule): learn(rule, moves) for rule in (fta.step_rules.plain, fta.step_rules.sliding)}
    print("   alpha    plain  sliding")
    for row in zip(ALPHAS, *errors.values(), strict=True):
        print(*(f"{value:8.3g}" for value in row))
    return errors


if __name__ == "__main__":
    main()
