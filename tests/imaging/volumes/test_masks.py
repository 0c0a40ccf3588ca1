"""Which voxels a mask stands for, and what is suspicious about it."""

from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pydicom
import pytest

from automed.imaging.extraction import Extractor, extract
from automed.imaging.feature_set import ImageInput
from automed.imaging.loading import load_region
from automed.imaging.manifest import Manifest
from automed.imaging.mask_checks import Doubt
from automed.imaging.preview import write_preview

RADIOMICS = Extractor.create("radiomics")


@pytest.fixture(scope="module")
def series(made, tmp_path_factory):
    return made.write_series(tmp_path_factory.mktemp("ct"), made.scan())


def manifest(folder, **columns):
    table = pd.DataFrame(columns).map(str)
    return Manifest("scans", table.set_axis(range(1, len(table) + 1)), folder)


# Each outline's slice, left, top and side.
@pytest.mark.parametrize(
    ("squares", "by_slice"),
    [
        ([(3,), (6,)], {3: 100, 6: 100}),
        ([(3,), (3,)], {3: 100}),
        ([(3,), (3, 10)], {3: 150}),
        ([(3,), (3, 7, 7, 6), (3, 9, 9, 2)], {3: 100 - 36 + 4}),
        ([(2,), (4,), (6,)], {1: None, 2: 100, 3: 100, 4: 100, 5: 100, 6: 100, 7: None}),
    ],
    ids=["two foci", "repeated", "crossing", "a hole with an island", "from thicker slices"],
)
def test_outlines_fill_the_voxels_that_they_enclose(made, series, tmp_path, squares, by_slice):
    path = made.write_structures(tmp_path / "rs", {"GTV": [made.square(*each) for each in squares]})
    areas = load_region(ImageInput(series, path)).mask.sum(axis=(1, 2))
    assert all(by_slice.get(at, 0) in (area, None) for at, area in enumerate(areas))


def test_outlines_midway_between_slices_keep_their_volume(made, series, tmp_path):
    sides = [6, 12, 16, 12, 6]
    outlines = [made.square(3.5 + at, 15 - s // 2, 15 - s // 2, s) for at, s in enumerate(sides)]
    region = load_region(
        ImageInput(series, made.write_structures(tmp_path / "rs", {"a": outlines}))
    )
    assert region.count == pytest.approx(np.square(sides).sum(), rel=0.01)


def test_a_mask_that_names_the_slices_belongs_to_them_and_an_earlier_model_refuses(
    made, series, tmp_path
):
    slice_id = pydicom.dcmread(next(series.iterdir())).SOPInstanceUID
    outlines = {"GTV": [made.square(level) for level in (2, 4, 6)]}
    rows = manifest(tmp_path, image=[series] * 2, mask=["plain", "foci"])
    made.write_structures(tmp_path / "foci", outlines, "9.9", slice_id=slice_id)
    made.write_structures(tmp_path / "plain", {"GTV": [made.square(2), made.square(3)]})
    now = extract(rows, RADIOMICS)
    voxels = now.table["automed_region_size"] / np.prod(made.SPACING)
    assert voxels.tolist() == pytest.approx([200, 300])
    earlier = replace(now.extractor, reading=2, corrected=False)
    (failure,) = extract(rows, earlier).failures
    assert (failure.row, "earlier automed" in failure.cause) == (2, True)
    assert not earlier.accepts(now.extractor)


def test_scaled_labels_and_a_pair_of_files(made, tmp_path):
    labels = np.zeros((9, 9, 9))
    labels[1:4, 1:4, 1:4], labels[5:7, 5:8, 5:8] = 1, 2
    scan = np.random.default_rng(0).integers(99, size=labels.shape).astype("int16")
    nibabel.Nifti1Pair(scan, np.eye(4)).to_filename(tmp_path / "a.img")
    nibabel.Nifti1Image(labels, np.eye(4), dtype="int16").to_filename(tmp_path / "m.nii")
    for name in ("a.hdr", "a.img"):
        region = load_region(ImageInput(tmp_path / name, tmp_path / "m.nii", region="2"))
        assert sorted(region.values[region.mask]) == sorted(scan[labels == 2])


def test_suspicious_rows_are_flagged_and_drawn_first(made, tmp_path):
    ball, scan = made.ball(*made.places(), 5), made.scan()
    speck, edge, air = ball.copy(), np.roll(ball, 4, axis=0), scan - 900
    speck[2, 2, 2] = True
    bare = {"spacing": (1, 1, 1), "origin": (0, 0, 0)}
    cases = (
        [(scan, ball, {})] * 9
        + [
            (scan, edge, {}),
            (scan, speck, {}),
            (scan, ball, {"spacing": (5.5, 0.9, 0.8)}),
            (scan, made.ball(*made.places(), 2.3), {}),
            (scan, ball, bare),
            (scan, ball[ball.any(axis=(1, 2))], {}),
            (air, ball, {}),
        ]
        + [(scan, ball, {})] * 5
    )
    files = {
        kind: [
            made.write(tmp_path / f"{kind}{at}.nii", case[place], **case[2])
            for at, case in enumerate(cases)
        ]
        for place, kind in enumerate(["image", "mask"])
    }
    rows = manifest(tmp_path, **files)
    doubts = extract(rows, RADIOMICS).doubts
    assert [(row, own[0]) for row, own in doubts.items()] == list(
        zip(range(16, 9, -1), Doubt, strict=True)
    )
    with pytest.MonkeyPatch.context() as patch:
        drawn = []
        patch.setattr("automed.imaging.preview._MOST_TILES", 12)
        patch.setattr(
            "automed.imaging.preview._draw_tile", lambda t, *_: drawn.append(t.row.number)
        )
        sheets = [
            sheet.name for sheet, _ in write_preview(rows, RADIOMICS, tmp_path / "p.png", doubts)
        ]
    assert sheets == ["p.png", "p-2.png"]
    assert drawn[:7] == list(doubts) and sorted(drawn) == list(rows.table.index)
