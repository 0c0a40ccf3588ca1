"""Texture as the parameters of a model: a Gaussian Markov random field, and a fractal surface."""

import numpy as np
from scipy import ndimage

from automed.imaging.radiomics.arithmetic import Features

# One of each opposite pair of neighbours, nearest first, as steps down and across.
_NEIGHBOURS = [
    *[(0, 1), (1, 0), (1, 1), (1, -1)],
    *[(0, 2), (2, 0), (1, 2), (1, -2), (2, 1), (2, -1)],
    *[(2, 2), (2, -2)],
]
_PAIRS_BY_ORDER = {2: 4, 4: 10, 5: 12}
_BOXES = np.array([2, 4, 8, 16])


def markov_features(image: np.ndarray) -> Features:
    """Least-squares weights that predict a pixel from the sums of its opposite neighbours."""
    centred = image - image.mean()
    height, width = image.shape

    def shifted(down: int, across: int) -> np.ndarray:
        return centred[2 + down : height - 2 + down, 2 + across : width - 2 + across].ravel()

    sums = np.array(
        [shifted(down, across) + shifted(-down, -across) for down, across in _NEIGHBOURS]
    )
    gram, target = sums @ sums.T, sums @ shifted(0, 0)
    return {
        f"order{order}_{number}": weight
        for order, pairs in _PAIRS_BY_ORDER.items()
        for number, weight in enumerate(np.linalg.lstsq(gram[:pairs, :pairs], target[:pairs])[0], 1)
    }


def box_dimension(image: np.ndarray, mask: np.ndarray) -> float:
    """Differential box counting: 2 for a smooth surface, and towards 3 for a rough one."""
    height_per_pixel = (np.ptp(image[mask]) or 1) / np.sqrt(np.count_nonzero(mask))
    counts = []
    for side in _BOXES:
        relief = ndimage.morphological_gradient(image, size=side + 1)[mask].mean()
        counts.append((relief / (side * height_per_pixel) + 1) / side**2)
    return -np.polyfit(np.log(_BOXES), np.log(counts), 1)[0]
