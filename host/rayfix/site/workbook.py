"""Read a spreadsheet's sheet as the CSV that it would be saved as, with every digit."""

from pathlib import Path

import pandas as pd

from rayfix import limits
from rayfix.errors import RayfixError
from rayfix.site.headers import TITLE_LINES, Fitness, first_header

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """Read book.xlsx#March as a file and a sheet."""
    name, _, sheet = path.name.rpartition("#")
    return (path.with_name(name), sheet) if name.lower().endswith(SUFFIXES) else (path, None)


def sheet_text(path: Path, sheet: str | None, fitness: Fitness) -> str:
    """Return the named sheet, or else the one that holds the table."""
    texts = _read(path)
    if sheet is not None:
        if sheet not in texts:
            raise RayfixError(f"{path} has no sheet {sheet!r}: it has {', '.join(texts)}")
        return texts[sheet]
    headers = {name: first_header(text.split("\n", TITLE_LINES)[:-1], fitness) for name, text in texts.items()}
    scores = {name: int(fitness(list(header.titles))) for name, header in headers.items() if header}
    best = max(scores.values(), default=0)
    tables = [name for name, score in scores.items() if score == best or score > best / 2 > 0.5]
    if len(tables) > 1:
        raise RayfixError(f"{path} has tables on the sheets {', '.join(tables)}: name one, as in '{path}#{tables[0]}'")
    return texts[tables[0]] if tables else ""


def _read(path: Path) -> dict[str, str]:
    if path.stat().st_size > limits.WORKBOOK_BYTES:
        raise RayfixError(f"{path} is larger than the limit of {limits.WORKBOOK_BYTES >> 20} MB: save it as CSV")
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise RayfixError(f"{path} can't be read as a workbook ({error}): save it again, with no password") from error
    return {str(name): rows.to_csv(header=False, index=False, lineterminator="\n") for name, rows in sheets.items()}
