"""Sheets: reading them as people save them, and writing them so that a spreadsheet runs nothing."""

from bustle.support.sheets.cells import ShortTime, number, require_text, whole_number
from bustle.support.sheets.rows import read_fields, read_head, read_text, row_name
from bustle.support.sheets.tables import Column, NoSuchTable, Table, find_table, read_columns
from bustle.support.sheets.writing import append_rows, read_rows, write_rows

__all__ = [
    "Column",
    "NoSuchTable",
    "ShortTime",
    "Table",
    "append_rows",
    "find_table",
    "number",
    "read_columns",
    "read_fields",
    "read_head",
    "read_rows",
    "read_text",
    "require_text",
    "row_name",
    "whole_number",
    "write_rows",
]
