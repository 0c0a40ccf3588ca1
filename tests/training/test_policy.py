import numpy as np
import pytest

from automed.training.policy import (
    OPERATIONS,
    Policy,
    PolicyStep,
    RandomSource,
    applied,
    best_joined,
    manual,
)
from automed.training.policy_search import SPACE, search_policies

pytestmark = pytest.mark.slow

PIXELS = np.random.default_rng(0).integers(40, 200, (48, 48, 3), dtype=np.uint8)
WITHOUT_MAGNITUDE = {"auto-contrast", "invert", "equalise"}


def chance(seed=0):
    return RandomSource(np.random.default_rng(seed), lambda: np.zeros_like(PIXELS))


def planted(policy):
    return np.mean([step.operation == "rotate" for steps in policy.sub_policies for step in steps])


def test_the_space_is_the_papers():
    operation, probability, magnitude = list(SPACE.values())[:3]
    assert (len(SPACE), len(operation.choices)) == (30, 16)
    assert (probability.low, probability.high, magnitude.low, magnitude.high) == (0, 10, 0, 9)


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_grows_from_nothing_with_its_magnitude(name):
    pixels = np.sort(np.sort(PIXELS, axis=0), axis=1) + PIXELS // 8  # Mostly a gradient.

    def change(magnitude):
        return np.abs(
            applied([PolicyStep(name, 10, magnitude)], pixels, chance()) - 1.0 * pixels
        ).mean()

    if name in WITHOUT_MAGNITUDE:
        assert change(0) == change(9) > 0
    else:
        assert change(0) == 0 < change(4) < change(9)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("invert", 255 - PIXELS),
        ("solarise", 255 - PIXELS),
        ("posterise", PIXELS // 16 * 16),
        ("sample pairing", 0.6 * PIXELS),
    ],
)
def test_values_at_full_magnitude(name, expected):
    assert np.abs(applied([PolicyStep(name, 10, 9)], PIXELS, chance()) - 1.0 * expected).max() <= 1


@pytest.mark.parametrize("name", ["shear", "translate"])
@pytest.mark.parametrize("axis", ["x", "y"])
def test_pixels_move_along_the_named_axis(name, axis):
    stripes = np.broadcast_to(PIXELS[:, :1] if axis == "x" else PIXELS[:1], PIXELS.shape)
    moved = applied([PolicyStep(f"{name} {axis}", 10, 5)], stripes, chance())
    assert np.array_equal(moved[18:30, 18:30], stripes[18:30, 18:30])
    assert not np.array_equal(moved, stripes)


@pytest.mark.parametrize("tenths", [0, 3, 10])
def test_an_image_gets_one_sub_policy_and_each_step_by_its_chance(tenths):
    policy, draws = Policy([[PolicyStep("invert", tenths, 0)], []]), chance()
    changed = np.mean([not np.array_equal(policy(PIXELS, draws), PIXELS) for _ in range(1000)])
    assert changed == pytest.approx(tenths / 20, abs=0.04 if tenths else 0)


def test_manual_augmentation_has_twelve_versions():
    draws = chance()
    assert len({manual(PIXELS, draws).tobytes() for _ in range(200)}) == 12


def test_the_best_five_are_joined_into_25_and_survive_their_table():
    trials = list(search_policies(planted, "random", 12, 0, []))
    policy = best_joined(trials, lambda trial: trial.score)
    assert len(policy.sub_policies) == 25
    assert planted(policy) == pytest.approx(np.mean(sorted(t.score for t in trials)[-5:]))
    assert Policy.from_table(policy.table()) == policy


@pytest.mark.parametrize("sampler", ["ppo", "tpe", "random"])
def test_a_resumed_search_asks_for_the_same_policies_and_scores_only_new_ones(sampler):
    whole, log, scored = list(search_policies(planted, sampler, 20, 3, [])), [], []
    list(search_policies(planted, sampler, 13, 3, log))
    resumed = search_policies(lambda p: scored.append(p) or planted(p), sampler, 20, 3, log)
    assert [trial.params for trial in resumed] == [trial.params for trial in whole]
    assert len(scored) == 7


def test_the_controller_learns_a_planted_reward_and_random_sampling_does_not():
    def late(sampler):
        return np.mean([t.score for t in search_policies(planted, sampler, 200, 0, [])][-40:])

    assert late("ppo") > 0.4
    assert late("random") < 0.12
