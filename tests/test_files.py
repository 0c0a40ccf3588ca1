import pandas as pd
import pytest

from automed.errors import InputError
from automed.files import check_csv_output, csv_text, replacing


def test_text_that_a_spreadsheet_would_run_stays_text():
    table = pd.DataFrame({"=h": ["=1+1", "+A1", "-A1", "@SUM(A1)", "-3", "ok", None], "n": -1.5})
    first_cells = [line.split(",")[0] for line in csv_text(table).splitlines()]
    assert first_cells == ["'=h", "'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "-3", "ok", ""]
    assert "'-1.5" not in csv_text(table)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="full"), replacing(path) as temporary:
        temporary.write_bytes(b"half")
        raise OSError("full")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("kept.txt", b"old")]


def test_an_input_is_never_the_output(tmp_path):
    (tmp_path / "new.csv").write_bytes(b"a")
    with pytest.raises(InputError, match="also an input"):
        check_csv_output(tmp_path / "new.csv", None, tmp_path / "." / "new.csv")
