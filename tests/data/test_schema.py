import pickle

import numpy as np
import pandas as pd
import pytest

from automed.errors import InputError
from automed.tables.reading import read_table


@pytest.mark.parametrize("read", [read_table, pd.read_csv])
def test_new_rows_are_converted_as_in_training(patients, load, save, read):
    cohort = load(patients)
    new = patients.assign(side=patients["side"].str.upper(), extra="x").iloc[:, ::-1]
    new = new.assign(size=new["size"].astype(str).str.replace(".", ","))
    conformed = cohort.schema.conform(read(save(new.rename(columns={"age": "Age "}))))
    pd.testing.assert_frame_equal(conformed, cohort.train.features)


def test_new_categories_and_empty_cells_pass(patients, load):
    new = patients[:2].assign(side=["Both", None], age=[None, "?"])
    conformed = load(patients).schema.conform(new)
    assert conformed["side"].fillna("").tolist() == ["Both", ""]
    assert np.isnan(conformed["age"]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new.drop(columns=["age", "side"]), "new.csv lacks .*: age, side"),
        (lambda new: new.assign(size="large"), "new.csv, column 'size': 'large' in row 0"),
    ],
)
def test_unusable_rows_are_refused(patients, load, change, message):
    with pytest.raises(InputError, match=message):
        load(patients).schema.conform(change(patients), "new.csv")


def test_values_far_outside_the_training_range_are_flagged(patients, load):
    schema = load(patients).schema
    flags = schema.unusual(schema.conform(patients[:3].assign(age=[95, 950, None])))
    assert flags == ["", "far outside the training range: age", ""]


def test_a_pickled_schema_holds_no_ids_and_no_library_types(patients, load):
    content = pickle.dumps(load(patients.assign(id=[f"secret{n}" for n in range(60)])).schema)
    assert not any(word in content for word in (b"secret", b"pandas", b"numpy", b"pyarrow"))
