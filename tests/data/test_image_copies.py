"""Images that were saved again or resized are found, and look-alikes are not joined."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage

from automed.data.audit.copies import image_groups
from automed.data.extracted import DIGEST, SIGNATURE
from automed.imaging.io.pixels import read_image
from automed.imaging.loading import perceptual_signature


def jpeg(image, quality):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


COPIES = {
    "jpeg": lambda image: jpeg(image, 60),
    "half": lambda image: image.reduce(2),
    "squeezed, as jpeg": lambda image: jpeg(image.resize((224, 224)), 75),
    "16-bit": lambda image: np.asarray(image) * 16.0 - 1024,
}


def groups_of(images):
    signatures = [perceptual_signature(np.asarray(image)) for image in images]
    return image_groups(pd.DataFrame({SIGNATURE: signatures})).tolist()


def look_alikes(count, speckle):
    """The same lesion in the same frame, and only the speckle is each patient's own."""
    random, lesion = np.random.default_rng(0), np.hypot(*np.ogrid[-60:60, -80:80]) < 30
    grain = ndimage.gaussian_filter(random.normal(size=(count, *lesion.shape)), (0, 1.5, 1.5))
    return [Image.fromarray(np.uint8(70 + 90 * lesion + 5 * speckle * each)) for each in grain]


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_joins_its_original_and_no_look_alike(copy):
    images = look_alikes(20, speckle=10)
    copies = map(COPIES[copy], images[:5])
    assert groups_of([*images, *copies]) == [*range(5), *[-1] * 15, *range(5)]


def test_a_cohort_of_nearly_equal_images_is_not_one_group():
    assert groups_of(look_alikes(30, speckle=0.2)) == [-1] * 30


def test_digests_join_too_and_gaps_join_nothing():
    signature, flat = (perceptual_signature(np.asarray(i)) for i in (*look_alikes(1, 9), [[5] * 9]))
    table = pd.DataFrame(
        {
            DIGEST: ["a", "a", "b", None, None, "c", "d"],
            SIGNATURE: [None, signature, signature, flat, flat, "edited", "edited"],
        }
    )
    assert image_groups(table).tolist() == [0, 0, 0, -1, -1, -1, -1]
    assert image_groups(table[[DIGEST]]).tolist() == [0, 0, -1, -1, -1, -1, -1]
    assert image_groups(table[[]]).tolist() == [-1] * 7 and not len(image_groups(table[:0]))


def test_copies_are_found_among_too_many_images_to_compare_in_full():
    random = np.random.default_rng(0)
    bits = random.random((3000, 512)) < 0.5
    bits[-100:] = bits[:100] ^ (random.random((100, 512)) < 0.13)
    table = pd.DataFrame({SIGNATURE: [f"s{np.packbits(row).tobytes().hex()}" for row in bits]})
    assert image_groups(table).tolist() == [*range(100), *[-1] * 2800, *range(100)]


def test_real_ultrasound_images_are_all_strangers(shared_data):
    paths = sorted((shared_data / "breast-ultrasound").rglob("case???.png"))[:40]
    assert groups_of(read_image(path).grey() for path in paths) == [-1] * 40
