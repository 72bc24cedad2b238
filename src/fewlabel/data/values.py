"""Numbers and dates in cells, in the spellings that spreadsheets and people use."""

from dataclasses import dataclass

import polars as pl

from fewlabel.data.table import as_text

# Gaps only where the column is otherwise numbers or dates. In any other column these are words.
GAP = r"(?i)^(|n/?a|nan|nat|null|none|nil|missing|unknown|[-+]?inf(inity)?|[-–—?.]+|#[a-z/0]+[!?]?|없음)$"
NUMBER_SPELLINGS = {
    "1,234.5": (r"^[-+]?([1-9]\d{0,2}([, ']\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?$", "[, ']", "."),
    "1.234,5": (r"^[-+]?([1-9]\d{0,2}([. ']\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?$", "[. ']", ","),
}
UNIT = r"[\d.]\s*([\p{L}%°$€£₩¥][\p{L}/]{0,5})$"
# After `_date_text`, every separator is a hyphen. Year-first comes first, as it cannot be misread.
DATE_SPELLINGS = ("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%d-%B-%Y", "%B-%d-%Y", "%d-%m-%Y", "%m-%d-%Y")
SHORT_DATE_SPELLINGS = ("%d-%b-%y", "%d-%m-%y", "%m-%d-%y")
TIME_OF_DAY = r"(?i)[T ]\s*(오[전후])?\s*(\d{1,2}):(\d\d)(?::(\d\d))?[.\d]*\s*([ap]m)?.*$"
SERIAL_OF_1970 = 25569  # a spreadsheet counts days from 1899-12-30


@dataclass(frozen=True)
class Reading:
    """A column as floats (dates as days since 1970), the spelling that fitted best, and the rows that did not fit."""

    values: pl.Series
    spelling: str
    misfits: pl.Series
    rival: str | None = None  # a spelling that fits as well and gives other values

    @property
    def share(self) -> float:
        return self.values.count() / max(self.values.count() + self.misfits.len(), 1)


def read_numbers(column: pl.Series, preferred: str | None = None) -> Reading:
    first = preferred or next(iter(NUMBER_SPELLINGS))
    typed = column.dtype.is_numeric()
    direct = (column if typed else as_text(column)).cast(pl.Float64, strict=False)
    if typed or (first == "1,234.5" and direct.count() == column.count()):  # the usual case needs no patterns
        return Reading(_finite(direct), first, pl.Series(dtype=pl.UInt32))
    cells = _cells(column)
    digits = cells.str.replace("−", "-").str.replace(r"^([-+]?)\s*[$€£₩¥]\s*", "${1}")
    units = digits.str.extract(UNIT).drop_nulls().unique()
    if units.len() == 1:  # several units would need converting, so they stay misfits
        digits = digits.str.strip_suffix(units[0]).str.strip_chars()
    readings = {}
    for spelling in dict.fromkeys([first, *NUMBER_SPELLINGS]):
        pattern, thousands, point = NUMBER_SPELLINGS[spelling]
        plain = digits.str.replace_all(thousands, "").str.replace(point, ".", literal=True)
        fitting = plain.set(~digits.str.contains(pattern).fill_null(False), None)
        readings[spelling] = _finite(fitting.cast(pl.Float64, strict=False))
        if readings[spelling].count() == cells.count():
            break
    best = max(readings, key=lambda spelling: readings[spelling].count())
    return Reading(readings[best], best, _misfits(cells, readings[best]))


def read_dates(column: pl.Series, preferred: str | None = None) -> Reading:
    cells = _cells(column)
    text = _date_text(cells)
    # %Y would read the 24 of 01-02-24 as a year of the first century.
    long = text.str.contains(r"\d{4}").fill_null(False)
    readings = {}
    for spelling in dict.fromkeys([preferred or DATE_SPELLINGS[0], *DATE_SPELLINGS, *SHORT_DATE_SPELLINGS]):
        days = text.set(long if "%y" in spelling else ~long, None).str.to_date(spelling, strict=False)
        readings[spelling] = days.cast(pl.Int32).cast(pl.Float64)
    best = max(readings, key=lambda spelling: readings[spelling].count())
    days = readings[best]
    rivals = (name for name, other in readings.items() if other.count() == days.count() and not other.equals(days))
    rival = None if best == preferred else next(rivals, None)
    values = days + _part_of_day(cells)
    if preferred:  # a known date column may come back from a spreadsheet as serial numbers
        serials = cells.str.extract(r"^(\d{5}(\.\d+)?)$").cast(pl.Float64, strict=False)
        values = values.fill_null(days).zip_with(days.is_not_null(), serials - SERIAL_OF_1970)
    return Reading(values, best, _misfits(cells, values), rival)


def _cells(column: pl.Series) -> pl.Series:
    cells = as_text(column).str.normalize("NFKC").str.strip_chars()
    return cells.set(cells.str.contains(GAP).fill_null(False), None)


def _date_text(cells: pl.Series) -> pl.Series:
    return cells.str.replace(TIME_OF_DAY, "").str.replace_all(r"[-/.,\s년월일]+", "-").str.strip_chars("-")


def _part_of_day(cells: pl.Series) -> pl.Series:
    korean, hour, minute, second, english = cells.str.extract_groups(TIME_OF_DAY).struct.unnest()
    half = (korean.fill_null("") + english.fill_null("")).str.to_lowercase()
    hours, minutes, seconds = (part.cast(pl.Float64, strict=False).fill_null(0) for part in (hour, minute, second))
    hours = hours.zip_with(half == "", hours % 12 + 12 * half.is_in(["pm", "오후"]).cast(pl.Float64))
    return (hours + minutes / 60 + seconds / 3600) / 24


def _finite(values: pl.Series) -> pl.Series:
    finite = values.is_finite()
    return values if finite.all() else values.set(~finite.fill_null(True), None)


def _misfits(cells: pl.Series, values: pl.Series) -> pl.Series:
    return (cells.is_not_null() & values.is_null()).arg_true()
