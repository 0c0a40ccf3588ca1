from automed.tables.reading import read_upload


def test_a_true_minus_sign_does_not_turn_a_short_utf_8_file_into_another_encoding():
    table = read_upload("size,side\n−0.5,left\n1.5,right\n".encode(), "The file")
    assert table["size"].tolist() == ["−0.5", "1.5"]
