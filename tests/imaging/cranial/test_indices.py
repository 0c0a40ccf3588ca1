"""The definitions, on outlines whose values follow from geometry."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import ellipe

from automed.imaging.cranial.indices import nine_indices

TURN = np.linspace(0, 2 * np.pi, 3600, endpoint=False)
CIRCLE = np.column_stack([np.sin(TURN), np.cos(TURN)])


def outside_circle(ratio):
    """The percentage of an ellipse that lies outside the circle of the same area."""
    return 100 * (1 - 4 / np.pi * np.arctan(np.sqrt(ratio)))


@pytest.mark.parametrize("ratio", [0.6, 0.8, 0.95])
def test_ellipse(ratio):
    perimeter = 4 * ellipe(1 - ratio**2)
    assert nine_indices(CIRCLE * (ratio, 1)) == pytest.approx(
        {
            "CI": 100 * ratio,
            "CVAI": 0,
            "AMWR": np.sqrt(3) / 2,
            "APWR": 1,
            "LRHR": 1,
            "CR": 4 * np.pi**2 * ratio / perimeter**2,
            "CPS": outside_circle(ratio),
            "CES": 0,
            "NCES": outside_circle(min(ratio / 0.8, 0.8 / ratio)),
        },
        abs=2e-3,
    )


def test_an_egg_is_narrower_in_front():
    x, y = CIRCLE.T
    outline = np.column_stack([0.8 * x * (1 - 0.2 * y), y])
    half_width = outline[:, 0].max()
    area = quad(lambda y: 0.8 * (1 - 0.2 * y) * np.sqrt(1 - y**2), -1, 1)[0]
    excess = quad(lambda y: max(0.8 * (1 - 0.2 * y) - half_width, 0) * np.sqrt(1 - y**2), -1, 0)[0]
    indices = nine_indices(outline)
    assert indices["AMWR"] == pytest.approx(0.9 * np.sqrt(3) / 2, abs=1e-4)
    assert indices["APWR"] == pytest.approx(0.9 / 1.1, abs=1e-4)
    assert indices["CES"] == pytest.approx(100 * excess / area, abs=0.01)


def test_a_longer_left_side_raises_lrhr():
    x, y = CIRCLE.T
    outline = np.column_stack([0.8 * x, y * (1 - 0.2 * x)])
    assert nine_indices(outline)["LRHR"] == pytest.approx(1.1 / 0.9, abs=1e-4)
