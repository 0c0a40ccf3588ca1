"""From a folder, as hospitals and challenges lay it out, to a manifest."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

from automed.errors import InputError
from automed.imaging.extraction import Extractor, extract
from automed.imaging.manifest import Finding, open_manifest
from automed.observer import Observer
from automed.options import ManifestOptions
from automed.workflows.manifest import check_is_clear, check_join, write_manifest

pytestmark = pytest.mark.slow


def found(folder, **wanted):
    return open_manifest(str(folder), finding=Finding(may_be_classes=False, **wanted))


def lay_out(made, folder, patients, scans, masks):
    for patient in patients:
        for name in scans:
            made.write(folder / name.format(patient), made.scan())
        for name in masks:
            made.write(folder / name.format(patient), made.ball(*made.places()))


LAYOUTS = {
    "a folder each": (["{}/CT.nii.gz"], ["{}/GTV.nii.gz"], ["image", "mask"]),
    "flat": (["{}_ct.nrrd"], ["{}_tumour.nii"], ["image", "mask"]),
    "apart": (["images/{}.nii.gz"], ["masks/{}.nii.gz"], ["image", "mask"]),
    "misleading names": (["{}/seg.nii.gz"], ["{}/ct.nii.gz"], ["image", "mask"]),
    "sub-folders": (["{}/scans/a.mha"], ["{}/rois/b.mha"], ["image", "mask"]),
    "nnU-Net": (
        ["imagesTr/{}_0000.nii.gz", "imagesTr/{}_0001.nii.gz"],
        ["labelsTr/{}.nii.gz"],
        ["image_0000", "image_0001", "mask"],
    ),
    "HECKTOR": (
        ["imagesTr/{}__CT.nii.gz", "imagesTr/{}__PT.nii.gz"],
        ["labelsTr/{}.nii.gz"],
        ["image_CT", "image_PT", "mask"],
    ),
    "BraTS": (
        ["{0}/{0}_t1.nii.gz", "{0}/{0}_t2.nii.gz"],
        ["{0}/{0}_seg.nii.gz"],
        ["image_t1", "image_t2", "mask"],
    ),
    "a mask each": (
        ["{}/t1.nii", "{}/t2.nii"],
        ["{}/t1_roi.nii", "{}/t2_roi.nii"],
        ["image_t1", "image_t2", "mask_t1", "mask_t2"],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_are_paired_by_content_and_name(made, tmp_path, layout):
    scans, masks, columns = LAYOUTS[layout]
    patients = ["case_0001", "case_0002", "case_0010"]
    lay_out(made, tmp_path, patients, scans, masks)
    table = found(tmp_path).table
    assert table.columns.tolist() == ["patient", *columns]
    rows = [[each, *(name.format(each) for name in scans + masks)] for each in patients]
    assert table.to_numpy().tolist() == rows


def test_hospitals_are_no_classes_and_a_lone_mask_goes_to_no_other_patient(made, tmp_path):
    lay_out(made, tmp_path, ["A/1", "A/2", "B/1", "B/7"], ["{}/CT.nii"], ["{}/GTV.nii"])
    lay_out(made, tmp_path, ["A/3"], ["{}/CT.nii"], [])
    lay_out(made, tmp_path, ["A/4"], [], ["{}/GTV.nii"])
    manifest = open_manifest(str(tmp_path))
    table = manifest.table.fillna("")
    assert manifest.target is None
    assert (table["folder"] + table["patient"]).tolist() == ["A1", "A2", "A3", "B1", "B7"]
    assert table["mask"].str[:3].tolist() == ["A/1", "A/2", "", "B/1", "B/7"]
    assert "A/4/GTV.nii" in manifest.notes[-1]


@pytest.mark.parametrize(
    ("scan", "mask"), [("{}/{}/CT.nii", "{}/{}/GTV.nii"), ("{}/images/{}.nii", "{}/masks/{}.nii")]
)
def test_a_lone_mask_does_not_go_to_the_same_number_at_another_hospital(made, tmp_path, scan, mask):
    for case in product("AB", "123"):
        lay_out(
            made,
            tmp_path,
            [""],
            [scan.format(*case)] * (case != ("B", "2")),
            [mask.format(*case)] * (case != ("A", "2")),
        )
    manifest = found(tmp_path)
    assert manifest.table["patient"].tolist() == list("12313")
    assert manifest.table["mask"].isna().tolist() == [False, True, False, False, False]
    with pytest.raises(InputError, match="1, 3 are in several folders"):
        check_join(manifest, ManifestOptions(join="clinical.csv"))


@pytest.mark.parametrize("names", [["P1", "P2", "P10"], ["张三", "李四", "王五"]])
def test_names_without_separators_are_paired(made, tmp_path, names):
    lay_out(made, tmp_path, names, ["{}原图.nii"], ["{}roi.nii"])
    table = found(tmp_path).table
    assert sorted(table["patient"]) == sorted(names)
    assert (table["mask"] == table["patient"] + "roi.nii").all()


def test_patients_with_named_masks_are_no_classes_and_an_odd_sequence_is_named(made, tmp_path):
    lay_out(made, tmp_path, "ABC", ["{}/T2.nii"], ["{}/T2_mask.nii"])
    lay_out(made, tmp_path, "D", ["{}/T1.nii"], ["{}/T1_mask.nii"])
    manifest = open_manifest(str(tmp_path))
    assert manifest.table["patient"].tolist() == list("ABCD")
    assert "Check the image of D (T1): most are called T2." in manifest.notes


def test_of_several_mask_files_the_region_chooses(made, tmp_path):
    lay_out(made, tmp_path, "AB", ["{}/ct.nii"], ["{}/GTV.nii", "{}/lung.nii"])
    with pytest.raises(InputError, match=r"several masks fit: GTV \(2\), lung \(2\)"):
        check_is_clear(found(tmp_path))
    assert found(tmp_path, region="gtv").table["mask"].tolist() == ["A/GTV.nii", "B/GTV.nii"]
    both = extract(
        found(tmp_path, region="GTV,lung"), Extractor.create("radiomics", region="GTV,lung")
    )
    assert both.extractor.regions == ("GTV", "lung")


def export(made, folder, number, region="GTV", refers=True, side=10):
    """Two series of one study, with an RTSTRUCT on the second."""
    about = {"PatientID": f"P{number}", "StudyInstanceUID": f"1.{number}"}
    about["FrameOfReferenceUID"] = f"2.{number}"
    for series, name in enumerate(["Plain", "Venous"]):
        uid = f"3.{number}.{series}"
        values = made.scan(number)[2:8] + 500 * series
        made.write_series(folder, values, SeriesInstanceUID=uid, SeriesDescription=name, **about)
    outlines = [made.square(level, side=side) for level in (2, 3)]
    structures = {region: outlines, "Lung": [made.square(2, side=20)]}
    made.write_structures(folder / f"RS{number}", structures, f"2.{number}", refers and uid)


def test_a_flat_export_is_sorted_by_its_headers(made, tmp_path):
    for number, name in enumerate(["GTV", "gtv_1", "Tumour"]):
        export(made, tmp_path / "export", number, name)
    options = ManifestOptions(jobs=1)
    out = tmp_path / "manifest.csv"
    assert write_manifest(tmp_path / "export", out, options, Observer()) == ["--region", "NAME"]
    assert "Lung (3), GTV (1), gtv_1 (1), Tumour (1)" in found(tmp_path / "export").notes[1]
    extractor = Extractor.create("radiomics", region="GTV,GTV-1,tumour")
    table = extract(open_manifest(str(out)), extractor).table
    assert table["patient"].tolist() == ["P0", "P1", "P2"]
    expected = [made.scan(number)[4:6, 5:15, 5:15].mean() + 500 for number in range(3)]
    assert table["radiomics.stat_mean"].tolist() == pytest.approx(expected)
    out.write_text("edited", encoding="utf-8")
    with pytest.raises(InputError, match="may hold your edits"):
        write_manifest(tmp_path / "export", out, options, Observer())


def test_a_mask_that_fits_two_series_is_one_question_that_names_them(made, tmp_path):
    for number in range(2):
        export(made, tmp_path / f"P{number}", number, refers=False)
    with pytest.raises(InputError, match=r"several series fit: \w+ \(2\), \w+ \(2\).*--series"):
        check_is_clear(found(tmp_path, region="GTV"))
    chosen = found(tmp_path, region="GTV", series="venous,plain")
    check_is_clear(chosen)
    assert chosen.table["image_venous"].tolist() == ["P0::3.0.1", "P1::3.1.1"]


def test_from_an_export_and_a_spreadsheet_to_a_report_in_two_commands(made, run, tmp_path):
    ill = np.arange(16) % 2
    for number in range(16):
        export(
            made,
            tmp_path / "export" / f"study{number}",
            number,
            side=6 + 4 * ill[number] + number % 3,
        )
    clinical = pd.DataFrame({"Patient ID": [f"P{n}" for n in range(16)], "malignant": ill})
    clinical["age"] = 40 + np.arange(16) * 7 % 11
    clinical[::-1].to_excel(tmp_path / "clinical.xlsx", index=False)
    run(tmp_path, "manifest", "export", "--jobs", 1)
    flags = "--features radiomics --region GTV --join clinical.xlsx --target malignant --out study"
    quick = "--space quick --trials 2 --folds 2 --jobs 1"
    done = run(tmp_path, "search", "--dataset", "manifest.csv", *flags.split(), *quick.split())
    assert re.search(r"--keep adds it\): (folder, )?age\.", done.stdout + done.stderr)
    assert "Region GTV of each mask" in (tmp_path / "study" / "report.html").read_text(
        encoding="utf-8"
    )
    labels = pd.read_csv(tmp_path / "study" / "predictions.csv").set_index("id")["label"]
    assert labels.to_dict() == clinical.set_index("Patient ID")["malignant"].to_dict()
