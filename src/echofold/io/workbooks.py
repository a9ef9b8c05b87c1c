"""Spreadsheets. A sheet has the same titles, units and typed numbers as text, and is read so."""

import io
import zipfile
from datetime import timedelta

import pandas as pd

from echofold.io.numbers import decimal_mark, is_number
from echofold.io.output import printable
from echofold.io.table import Request, Table, check_size, chosen, listing
from echofold.io.text import read_text
from echofold.support.advice import option
from echofold.support.errors import import_extra


def read_workbook(file: io.BytesIO, request: Request) -> Table:
    import_extra("openpyxl", "excel")
    check_size(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
    with pd.ExcelFile(file, engine="openpyxl") as book:
        name = chosen(book.sheet_names, request.sheet or _first_sheet_of_numbers(book), "sheets")
        cells = _sheet(book, name)
        others = [other for other in book.sheet_names if other != name]
    decimal = request.decimal or _typed_decimal_mark(cells)
    cells = cells.map(_as_text, decimal=decimal)
    text = cells.to_csv(sep=";", header=False, index=False, lineterminator="\n")
    table = read_text(text, request._replace(decimal=decimal), separator=";")
    for column in table.columns:
        column.row_word = "row"
    if others and request.sheet is None:
        table.notes.append(
            f"Read sheet {printable(name)}. {option('sheet')} chooses {listing(others)}."
        )
    return table


def _sheet(book: pd.ExcelFile, name: str, rows: int | None = None) -> pd.DataFrame:
    """The cells as they are stored, except that pandas turns an error such as #N/A into NaN."""
    return pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=rows)


def _typed_decimal_mark(cells: pd.DataFrame) -> str:
    """The mark in numbers that were typed as text. Stored numbers have none."""
    typed = cells.map(lambda cell: cell.strip() if isinstance(cell, str) else "")
    return decimal_mark(typed.to_numpy().tolist())


def _as_text(cell: object, decimal: str = ".") -> str:
    text = " ".join(str(pd.Timedelta(cell) if isinstance(cell, timedelta) else cell).split())
    return text.replace(".", decimal) if isinstance(cell, float) else text


def _first_sheet_of_numbers(book: pd.ExcelFile) -> str:
    """Pass over a cover sheet, notes, and whatever the user does not see."""
    shown = [str(sheet.title) for sheet in book.book.worksheets if sheet.sheet_state == "visible"]
    for name in shown:
        top = _sheet(book, name, rows=100).map(_as_text)
        if top.map(is_number).any(axis="columns").sum() > 3:
            return name
    return str([*shown, *book.sheet_names][0])
