import pytest

from automed import InputError
from automed.web.service import pasted_values

FIELDS, LAYOUT = ["age", "seen", "size"], ["id", "age", "ill", "seen", "size"]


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
    values = pasted_values(text, FIELDS, FIELDS, LAYOUT, "ill")
    assert values == {"age": "", "seen": "2024/01/31", "size": "2,5"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("17\t61", "2 cells, but the form has 3 fields and the training file 5"),
        ("a\t17\t61\tYes\t2024-01-31\t2", "6 cells"),
        ("61\t\t2\n62\t\t3", "no heading says age, seen, size"),
        ("age\tseen\tsize\n61\t\t2\n62\t\t3", "not one patient's row"),
        ("age\tseen\tsize\n61\t2", "not one patient's row"),
    ],
)
def test_a_row_that_could_shift_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        pasted_values(text, FIELDS, FIELDS, LAYOUT, "ill")
