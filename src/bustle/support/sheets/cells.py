"""The cells of a sheet, which are text: their kinds, their numbers, and what makes one unusable."""

import math
import re

from bustle.support.errors import BustleError

_LONGEST_CELL = 4096  # As long as a path can be.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"}


class ShortTime(str):
    """A workbook's time cell whose format shows no seconds. It has them, as H:MM:SS, only if they are not zero."""


class Uncomputed(str):
    """The address of a workbook's formula that has no stored value."""


def require_text(where: str, cell: str) -> str:
    """The cell, if it can be used."""
    if isinstance(cell, Uncomputed):
        raise BustleError(
            f"{where}: cell {cell} is a formula with no stored value. "
            "Open the workbook in a spreadsheet and save it, or type the value."
        )
    if cell in _ERRORS:
        raise BustleError(f"{where}: a cell holds {cell}, the error of a formula.")
    if "\0" in cell or len(cell) > _LONGEST_CELL:
        raise BustleError(f"{where}: a cell has a zero byte, or over {_LONGEST_CELL:,} letters. Is a quote left open?")
    # Excel's plain CSV is in the code page of the machine that saved it, and does not say which that was.
    if "\ufffd" in cell:
        raise BustleError(
            f"{where}: '{cell}' is not UTF-8, so its letters are ambiguous. In Excel, save as .xlsx or as 'CSV UTF-8'."
        )
    return cell


def guard(cell: object) -> object:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe, which reading removes."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def number(cell: str) -> float:
    """A finite number, with either decimal mark. Raises ValueError for anything else."""
    try:
        if math.isfinite(value := float(cell.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise ValueError(f"'{cell}' is not a number")


def whole_number(cell: str) -> int:
    if not (value := number(cell)).is_integer():
        raise ValueError(f"'{cell}' is not a whole number. Write it with no mark between thousands")
    return int(value)
