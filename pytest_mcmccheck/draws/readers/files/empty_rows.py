"""Rows of empty cells, which are a spreadsheet's padding or pandas's all-NaN draws."""

import numpy as np

from ....core.errors import InputError
from ....core.formatting import format_count
from ..tables.column_roles import COUNTER, ROW_NAME, has_role, is_counter
from .cells import Line, split_cells
from .text import Table


def validate_empty_rows(table: Table) -> list[str]:
    """Reject empty rows that could be draws. Return a note if others were skipped."""
    empty_rows = _find_empty_rows(table)
    if not empty_rows:
        return []
    if not _has_unbroken_counter(table, empty_rows):
        raise InputError(
            f"{table.path}, line {empty_rows[0].number}: an empty row ({len(empty_rows):,} in all) "
            "could be padding or a draw that is NaN in every column. Delete it if it is padding; "
            'if it is a draw, write nan, as pandas does with na_rep="nan".'
        )
    return [f"{format_count(len(empty_rows), 'empty row')} skipped: no draw number is missing"]


def _find_empty_rows(table: Table) -> list[Line]:
    width = table.values.shape[1]
    if width == 1:
        # With one column, an empty row is a blank line. Editors add one at the end of a file.
        end = table.rows[-1].number + 1
        start = 0 if table.names else table.rows[0].number
        return [x for x in table.empty_lines if '"' in x.text or start < x.number != end]
    if table.delimiter == " ":
        return [x for x in table.empty_lines if '"' in x.text or x.text == " " * (width - 1)]
    return [line for line in table.empty_lines if table.delimiter in line.text]


def _has_unbroken_counter(table: Table, empty_rows: list[Line]) -> bool:
    """Return whether a column numbers the draws, with no jump across ``empty_rows``."""
    is_gap = np.zeros(len(table.rows) + 1, bool)
    is_gap[np.searchsorted([x.number for x in table.rows], [x.number for x in empty_rows])] = True
    is_gap = is_gap[1:-1]
    for index, cell in enumerate(split_cells(table.rows[0].text, table.delimiter)):
        values = table.values[:, index]
        is_named = bool(table.names and has_role(table.names[index], COUNTER, ROW_NAME))
        # pandas writes a counter as 1.0 if it is NaN in some row.
        if cell.isdecimal() and (is_named or (index == 0 and is_counter(values))):
            steps = np.diff(values)
            return bool((steps[is_gap] <= steps[~is_gap].max(initial=1)).all())
    return False
