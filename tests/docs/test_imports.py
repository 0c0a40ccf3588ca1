import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
IMPORTS = {
    line
    for page in PAGES
    for line in re.findall(r"from automed[\w.]* import [\w, ]+", page.read_text("utf-8"))
}


@pytest.mark.parametrize("line", sorted(IMPORTS))
def test_an_import_in_the_docs_works(line):
    names = {}
    exec(line, names)
    assert set(line.partition(" import ")[2].split(", ")) <= set(names)
