import pandas as pd
import pytest

from automed.errors import InputError
from automed.files import check_csv_output, csv_text, replacing, write_bytes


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
        check_csv_output(tmp_path / "new.csv", "a", None, tmp_path / "." / "new.csv")


def test_only_an_earlier_result_is_replaced(tmp_path):
    path = tmp_path / "train.csv"
    path.write_text("id,risk,warning\n", encoding="utf-8")
    check_csv_output(path, "warning")
    path.write_text("id,early_warning,ill\n", encoding="utf-8")
    with pytest.raises(InputError, match="holds another table"):
        check_csv_output(path, "warning")


def test_a_read_only_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # No mode keeps an administrator out.
    with pytest.raises(InputError, match=f"{tmp_path.name} is read-only"):
        write_bytes(tmp_path / "new" / "model.pkl", b"")
