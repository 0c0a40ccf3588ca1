import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from automed.errors import InputError
from automed.files import write_csv
from automed.tables.reading import read_table

CLEAN = "id,age,size,label\n007,50,1.5,yes\n008,61,,no\n009,47,2.25,yes\n010,39,4,no\n"
HEADER, BODY = CLEAN.split("\n", 1)


def cells(table):
    return [table.columns.tolist(), *table.fillna("").to_numpy().tolist()]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " ,\t"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\r\n") + ",,,,\n\n",
        CLEAN.replace(",,", ",#DIV/0!,"),
        CLEAN.replace(",,", ",?,"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "Thyroid study, 2024\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Record,Clinical,Clinical,Outcome\n" + CLEAN,
        "id,Clinical,,label\n,age,size,\n" + BODY,
        f"{HEADER}\n,years,mm,\n{BODY}",
        HEADER + "\n" + BODY.replace("\n", ",\n"),
        CLEAN + "Total,197,7.75,\n",
        CLEAN + "Source: the registry\n",
        CLEAN.replace(",,", ",NA,").replace(",", " "),
        CLEAN.replace(",,", ",NA,").replace(",", "    ").replace("\n", " \n "),
        "#Patient,Age,Size,Label\n#Names it,In years,In mm,Said\n#1,1,1,1\n" + CLEAN,
        "# Made by a program, version 2, in May, for a study, at home\n" + CLEAN,
        "patient,patient,tumour,tumour\n#,#,1,1\n" + CLEAN,
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(save, content):
    assert cells(read_table(save(content))) == [line.split(",") for line in CLEAN.split()]


@pytest.mark.parametrize(
    ("encoding", "names", "values"),
    [
        ("gbk", "编号,年龄,肿瘤大小,诊断", ["良性", "恶性"]),
        ("cp1252", "Nummer,Alter,Größe,Befund", ["gutartig", "bösartig"]),
        ("utf-8", "编号,age,size,band", ["<60", "≥60"]),
        ("cp1252", "numéro,âge,taille (µm),résultat", ["bénin", "très élevé"]),
        ("utf-8", "n°,age,T (℃),Rie\u0308", ["Fa\u0302ra\u0308", "≥ 5 µm"]),
    ],
)
def test_encodings(save, encoding, names, values):
    rows = "".join(f"{row},{30 + row},{row / 4},{values[row % 2]}\n" for row in range(40))
    table = read_table(save(f"{names}\n{rows}".encode(encoding)))
    assert table.columns.tolist()[:3] == names.split(",")[:3]
    assert table.iloc[:2, 3].tolist() == values


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("1,M,2.5\n2,B,?\n3,M,1.5\n4,B,1\n", ["0", "1", "2"]),
        ("1 2.5 0\n2 3.5 1\n", ["0", "1", "2"]),
        ("400,401,label\n1,2,a\n3,4,b\n5,6,a\n7,8,b\n", ["400", "401", "label"]),
        (",a,a,NA\n0,1,2,3\n", ["Unnamed: 0", "a", "a.1", "NA"]),
        ("image,mask\na.png,b.png\nc.png,d.png\n", ["image", "mask"]),
        ("image\nmy scan.png\n", None),
        ("x,malignant\n1,benign\n2,malignant\n3,benign\n", ["x", "malignant"]),
        ("#,image,mask\n1,a.png,b.png\n2,c.png,d.png\n", ["#", "image", "mask"]),
        ("#id,image\nanna,a.png\nbert,c.png\n", ["#id", "image"]),
        ('"age" "left side"\n"1" 50 2.5\n"2" 61 3\n', ["Unnamed: 0", "age", "left side"]),
        ("age\tsize\nP1\t50\t2.5\nP2\t61\t3\n", ["Unnamed: 0", "age", "size"]),
    ],
)
def test_column_names(save, content, names):
    table = read_table(save(content, "cohort.data" if names else "cohort.csv"))
    assert table.columns.tolist() == (names or ["image"])
    assert len(table) == content.count("\n") - (table.columns[0] != "0")


@pytest.mark.parametrize("first", ["P1,-,-,-,1.5", "1,fehlt,fehlt,fehlt,", "P1,low,high,odd,"])
def test_a_first_patient_with_few_numbers_is_no_row_of_units(save, first):
    rows = "".join(f"{first[:-1].split('1')[0]}{n},{n}.5,2,3,4\n" for n in range(2, 8))
    assert len(read_table(save(f"id,a,b,c,d\n{first}\n{rows}"))) == 7


def test_a_row_of_dashes_under_the_header_is_no_patient(save):
    assert read_table(save("id,a,b\n,-,-\nP1,1,2\nP2,3,4\n"))["id"].tolist() == ["P1", "P2"]


def test_a_last_patient_of_average_risk_is_no_row_of_totals(save):
    assert len(read_table(save("id,age,risk\n1,50,average\n2,61,high\n3,47,average\n"))) == 3


def test_a_guessed_encoding_is_noted(save):
    table = read_table(save("číslo;věk\n1;50\n2;61\n".encode("cp1250")))
    assert "its encoding was guessed" in table.attrs["notes"][0]


def test_the_wanted_names_choose_among_header_rows(save):
    path = save(f"{HEADER}\nbarcode,years,diameter,outcome\n{BODY}")
    assert read_table(path, wanted=["label"]).columns.tolist() == HEADER.split(",")
    assert read_table(path, wanted=["outcome"]).columns[0] == "barcode"


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_spss_and_stata_codes_become_their_labels(tmp_path, suffix):
    frame = pd.DataFrame({"id": ["a", "b", "c"], "pain": [0.0, 4, None], "label": [1.0, 2, 1]})
    labels = {"pain": {0: "none"}, "label": {1: "bösartig", 2: "gutartig"}}
    path = tmp_path / f"cohort.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, path, variable_value_labels=labels)
    expected = frame.assign(label=["bösartig", "gutartig", "bösartig"]).set_axis([1, 2, 3])
    pd.testing.assert_frame_equal(read_table(path), expected)


def test_a_table_is_turned_if_the_wanted_columns_are_among_its_rows(save):
    slicer = "Image\tClass\tName\tS1\tS2\n" + "".join(
        f"original\tglcm\t{name}\t{n}.5\t{n}\n" for n, name in enumerate(["Idm", "Contrast"])
    )
    assert read_table(save(slicer)).shape == (2, 5)
    assert cells(read_table(save(slicer), wanted=["original_glcm_Idm"])) == [
        ["id", "original_glcm_Idm", "original_glcm_Contrast"],
        ["S1", "0.5", "1.5"],
        ["S2", "0", "1"],
    ]


def test_rows_keep_the_numbers_they_have_in_the_file(save):
    table = read_table(save("Title\n\n" + CLEAN.replace("\n009", "\n\n009")))
    assert table.index.tolist() == [4, 5, 7, 8]
    assert "titles, units or totals: 1." in table.attrs["notes"][0]


def test_what_automed_writes_is_read_back(tmp_path):
    texts = ["=1+1", "-", "@home", "+x", "None", "良性", 'a "b", c', "'-1'"]
    floats = np.random.default_rng(0).normal(size=8) * 10.0 ** np.arange(-12, 20, 4)
    write_csv(tmp_path / "out.csv", pd.DataFrame({"=name": texts, "value": floats}))
    table = read_table(tmp_path / "out.csv")
    assert table["=name"].tolist() == texts
    assert [float(text) for text in table["value"]] == floats.tolist()


def test_every_format_gives_the_same_features(patients, load, save, tmp_path):
    patients.to_parquet(tmp_path / "cohort.parquet")
    with pd.ExcelWriter(tmp_path / "cohort.xlsx") as book:
        pd.DataFrame({"Exported today": []}).to_excel(book, sheet_name="Cover", index=False)
        patients.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    attributes = "".join(f"@attribute '{name}' string\n" for name in patients)
    rows = patients.to_csv(index=False, header=False)
    save(f"% Study\n@relation r\n{attributes}@DATA\n% Rows\n{rows}", "cohort.arff")
    save(gzip.compress(patients.to_csv(index=False, sep="\t").encode()), "cohort.tsv.gz")
    save(patients.to_csv(index=False, sep=";", decimal=","))
    for suffix in ("parquet", "xlsx", "arff", "tsv.gz", "csv"):
        data = load(tmp_path / f"cohort.{suffix}").train
        pd.testing.assert_frame_equal(data.features, load(patients).train.features)
        assert data.name == "cohort"
    with pytest.raises(InputError, match=r"no sheet 'Other'.*Cover, Data"):
        read_table(tmp_path / "cohort.xlsx", "Other")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        (HEADER, "a.csv", "no rows"),
        (CLEAN.replace("2.25", "2,25"), "a.csv", "row 4 has 5 cells"),
        (CLEAN.replace("61", '"61'), "a.csv", "row 3: a quotation mark"),
        (b"PK\x03\x04 cut short", "a.xlsx", "cannot be read"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:30], "a.csv.gz", "cannot be read"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(save, content, name, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content, name))


@pytest.mark.parametrize(
    ("limit", "value", "unit"),
    [
        ("MAX_ROWS", 100, "rows"),
        ("MAX_COLUMNS", 3, "columns"),
        ("MAX_CELLS", 500, "cells"),
        ("MAX_BYTES", 1000, "MB unpacked"),
    ],
)
def test_limits(save, monkeypatch, limit, value, unit):
    monkeypatch.setattr(f"automed.tables.grid.{limit}", value)
    with pytest.raises(InputError, match=f"over the limit of .* {unit}"):
        read_table(save(gzip.compress((CLEAN + BODY * 50).encode()), "a.csv.gz"))
