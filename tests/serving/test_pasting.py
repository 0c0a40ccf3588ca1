import pytest

from automed import InputError
from automed.data.schema import Schema
from automed.web.form import Paster

FIELDS, LAYOUT = ["age", "seen", "size"], ["id", "age", "ill", "seen", "size"]
RANGES = {"age": [30, 80], "seen": [19000, 20000], "size": [1, 5]}
PASTER = Paster(
    Schema(FIELDS, {}, RANGES, {"seen": "date"}), FIELDS, FIELDS, LAYOUT, "ill", ["No", "Yes"]
)


@pytest.mark.parametrize(
    "text",
    [
        "17\t\tYes\t2024/01/31\t2,5\r\n",
        "17\t\t2024/01/31\t2,5",
        "\t2024/01/31\t2,5\n",
        'Size \tnote\tSEEN\tage\n2,5\t"two\nlines"\t2024/01/31\t\n\n',
    ],
)
def test_every_field_gets_its_own_cell(text):
    values = PASTER.values(text)
    assert values == {"age": "", "seen": "2024/01/31", "size": "2,5"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("17\t61", "2 cells, but the form has 3 fields and the training file 5"),
        ("a\t17\t61\tYes\t2024-01-31\t2", "6 cells"),
        ("17\t61\t2024-01-31\t2\t3", "'2024-01-31' is no value of ill"),
        ("2\t2024-01-31\t61", "'61' does not fit size"),
        ("P17\t61\t2024-01-31", "text where a number"),
        ("61\t\t2\n62\t\t3", "no heading says age, seen, size"),
        ("age\tseen\tsize\n61\t\t2\n62\t\t3", "not one patient's row"),
        ("age\tseen\tsize\n61\t2", "not one patient's row"),
    ],
)
def test_a_row_that_could_shift_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        PASTER.values(text)


def test_an_id_before_the_findings_is_not_taken_for_an_outcome_after_them():
    names = ["age", "cough", "fever"]
    schema = Schema(names, {}, {"age": [20, 90], "cough": [0, 1], "fever": [0, 1]})
    paster = Paster(schema, names, names, [*names, "ill"], "ill", ["0", "1"])
    assert paster.values("61\t1\t0\t1") == {"age": "61", "cough": "1", "fever": "0"}
    with pytest.raises(InputError, match="'61' does not fit cough"):
        paster.values("17\t61\t1\t0")

    alike = Schema(names, {}, {name: [0, 100] for name in names})
    with pytest.raises(InputError, match="may be an id"):
        Paster(alike, names, names, [*names, "ill"], "ill", ["0", "1"]).values("17\t61\t5\t1")


@pytest.mark.parametrize("text", ["55\t60\t80\t1", "7\t55\t60"])
def test_numbers_that_fit_better_one_column_along_are_refused(text):
    fields = ["age", "weight", "pulse"]
    schema = Schema(fields, {}, {"age": [30, 84], "weight": [45, 120], "pulse": [52, 118]}, {})
    paster = Paster(schema, fields, fields, ["id", *fields, "y"], "y", ["0", "1"])
    assert paster.values("55\t60\t80")["pulse"] == "80"
    with pytest.raises(InputError, match="one column along"):
        paster.values(text)
