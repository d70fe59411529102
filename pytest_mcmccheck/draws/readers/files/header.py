"""The column names, from the lines above a table's first row."""

import re
from collections import Counter
from pathlib import Path

from ....core.errors import InputError
from ....core.formatting import format_count, format_names
from ..tables.column_roles import CHAIN, WALKER, WEIGHT, has_role
from ..tables.number_parsing import parse_number
from .cells import Line, detect_delimiter, split_cells


def find_header(
    path: Path, preamble: list[Line], comments: list[Line], row: Line, delimiter: str
) -> tuple[Line, list[str]] | tuple[None, None]:
    """Return the header and a name for each cell of ``row``, if there is a header."""
    cells = split_cells(row.text, delimiter)
    if preamble and (names := _match_header(preamble[-1], row, delimiter)):
        header = preamble[-1]
        for distance, line in enumerate(reversed(preamble[:-1]), 1):
            is_adjacent = line.number + distance == header.number
            if is_adjacent and _is_name_list(_split_names(line, delimiter), len(cells)):
                raise InputError(
                    f"{path}: lines {line.number} and {header.number} could each be the header. "
                    "Start the other one with #."
                )
        return header, _validate_names(path, header, names)
    for line in preamble:
        comment_count = sum(comment.number > line.number for comment in comments)
        _validate_title(path, line, row, delimiter, line.number + comment_count + 1 == row.number)
    # np.savetxt and Cobaya write the header as a comment.
    for line in reversed(comments):
        for separator in (delimiter, detect_delimiter(line.text)):
            names = [name for name in _split_names(line, separator) if name]
            if (padded := _pad_names(names, cells)) and _is_name_list(names, len(names)):
                return line, _validate_names(path, line, padded)
    return None, None


def _match_header(line: Line, row: Line, delimiter: str) -> list[str] | None:
    cells, names = split_cells(row.text, delimiter), _split_names(line, delimiter)
    if len(names) == 1 and (separator := detect_delimiter(line.text)) != " ":
        names = _split_names(line, separator)
    # pandas, with sep=" ", gives its index an empty name; an all-NaN column then has no cells.
    if delimiter == line.text[0] == " " and re.fullmatch(rf"\d+( \S*){{{len(names)}}}", row.text):
        return ["", *names] if len(cells) > len(names) else None
    # A spreadsheet pads a title with empty cells.
    if sum(map(bool, names)) < 2 < sum(map(bool, cells)):
        return None
    # R's write.table gives the row names no heading.
    has_row_names = len(names) == len(cells) - 1 and (len(names) > 1 or line.text[0] == '"')
    if has_row_names and (row.text[0] == '"' or (cells[0] and cells[-1])):
        return ["", *names]
    return _pad_names(names, cells)


def _pad_names(names: list[str], cells: list[str]) -> list[str] | None:
    """Return a name for each cell, if the counts differ only by leading or trailing delimiters."""
    names = list(names)
    for end in (-1, 0):
        while len(names) > len(cells) and not names[end]:
            del names[end]
    spare = len(cells) - len(names)
    for left in range(spare + 1):
        if any(names) and not any(cells[:left] + cells[left + len(names) :]):
            return [""] * left + names + [""] * (spare - left)
    return None


def _split_names(line: Line, delimiter: str) -> list[str]:
    # Writers seldom quote the comma in a name such as z[1,2].
    text = re.sub(r"\[[^\]]*\]", lambda index: re.sub(r",\s*", "\0", index[0]), line.text)
    return [cell.replace("\0", ",") for cell in split_cells(text, delimiter)]


def _is_name(cell: str) -> bool:
    is_number = re.search(r"\d", cell) and parse_number(cell) is not None
    return re.search(r"[^\W\d]", cell) is not None and not is_number


def _is_name_list(names: list[str], width: int) -> bool:
    return len(names) == width and all(_is_name(name) and name[-1] not in ":=" for name in names)


def _validate_names(path: Path, line: Line, names: list[str]) -> list[str]:
    location = f"{path}, line {line.number}"
    if not all(_is_name(name) or name in ("", "#") for name in names):
        raise InputError(
            f"{location}: {line.text[:60]!r} is neither a header nor a row of numbers. "
            "Start it with # if it is not a draw."
        )
    if repeated := [repr(name) for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"{location}: column names must differ; these repeat: {format_names(repeated)}"
        )
    return names


def _validate_title(path: Path, line: Line, row: Line, delimiter: str, is_adjacent: bool) -> None:
    """Above a table without a header, reject a line that could be its header or its first row."""
    width = len(split_cells(row.text, delimiter))
    words = _split_names(line, " ")
    separator = detect_delimiter(line.text)
    has_cells = separator != " " and sum(map(bool, _split_names(line, separator))) > 1
    # With spaces as the delimiter, only a blank line distinguishes a title from a header.
    is_delimited = has_cells or (delimiter == " " and is_adjacent)
    names_a_role = all(map(_is_name, words)) and any(
        has_role(word, CHAIN, WALKER, WEIGHT) for word in words
    )
    if is_delimited or names_a_role or _is_name_list(words, width):
        raise InputError(
            f"{path}, line {line.number}: {line.text[:60]!r} is not a header directly above the "
            f"{format_count(width, 'column')} of line {row.number}. Give each column one name, "
            "write decimals with points, and start every other line of text with #."
        )
