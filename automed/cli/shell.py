"""A command as text that the user can paste."""

import re
import shlex
import sys
from collections.abc import Iterable

# PowerShell splits a bare word at a comma, and cmd reads < > & | as its own.
_PLAIN_ON_WINDOWS = re.compile(r"[\w./\\:-]+|--[\w-]+=-\d+")


def command_line(words: Iterable[object], platform: str = sys.platform) -> str:
    """
    >>> print(command_line(["search", "--test-where", "year>=2020"], "linux"))
    automed search --test-where 'year>=2020'
    >>> print(command_line(["search", "--test-where", "year>=2020"], "win32"))
    automed search --test-where "year>=2020"
    """
    texts = ["automed", *map(str, words)]
    if platform != "win32":
        return shlex.join(texts)
    return " ".join(map(_quoted_for_windows, texts))


def _quoted_for_windows(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    if set(word) & set("$`"):  # PowerShell would run what stands between double quotes.
        return "'" + word.replace("'", "''") + "'"
    return '"' + word.replace('"', '""') + '"'
