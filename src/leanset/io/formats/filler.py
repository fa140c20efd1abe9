"""Rows of a text table or a sheet that are not data: empty rows, repeated headers and totals."""

import logging
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanset.arrays import Floats
from leanset.errors import InputError
from leanset.io import cells
from leanset.io.formats.heading import Heading

_TOTAL = r"(grand |overall )?(totals?|sum|summe|gesamt|totale|totaal|average|mean)"
_SUBTOTAL = r"(.* )?sub-? ?totals?( .*)?|.+ total|total .+"
_CAPTION = rf"(?i)^\s*({_TOTAL}|{_SUBTOTAL})\s*:?\s*$"
_CAPTION_COLUMNS = 3
_LAST_ROWS = 3
_SUM_COLUMNS = 4
_FEWEST_TERMS = 5

log = logging.getLogger(__name__)


def data_rows(tables: Iterator[pa.Table], heading: Heading) -> Iterator[pa.Table]:
    # The last two tables are searched for totals together, since the last may hold only one row.
    held: list[pa.Table] = []
    for table in tables:
        held.extend(filter(len, [_without_filler(table, heading)]))
        if len(held) > 2:
            yield held.pop(0)
    if held:
        yield _without_totals(pa.concat_tables(held))


def _without_filler(table: pa.Table, heading: Heading) -> pa.Table:
    """The table without empty rows, and without the headers of files that were joined."""
    for filler in filter(None, ([""] * table.num_columns, heading.header)):
        same = None
        for column, text in zip(table.itercolumns(), filler, strict=True):
            equal = pc.equal(pc.utf8_trim(column, " \t\ufeff"), text).fill_null(not text)
            same = equal if same is None else pc.and_(same, equal)
            if not pc.any(same).as_py():
                break
        else:
            table = table.filter(pc.invert(same))
    return table


def _without_totals(table: pa.Table) -> pa.Table:
    """Rows captioned as totals are left out if their numbers bear the caption out.

    Only a table that ends in a total is searched for subtotals. A caption that recurs, such as
    Total beside Male and Female, is a value like any other, unless it says subtotal.
    """
    if not _captions(table.slice(max(len(table) - _LAST_ROWS, 0))):
        return _without_bare_sums(table)
    captions = _captions(table)
    texts, counts = np.unique(list(captions.values()), return_counts=True)
    values = {text for text in texts[counts > 1] if not text.lower().startswith("sub")}
    captions = {row: text for row, text in captions.items() if text not in values}
    data = np.ones(len(table), bool)
    data[list(captions)] = False
    columns = [_numbers(column.combine_chunks()) for column in table.columns]
    numbers = np.array([column for column in columns if column is not None]).reshape(-1, len(table))
    kept = np.ones(len(table), bool)
    for before, row in pairwise([-1, *captions]):
        closing = not data[row:].any()
        spans = [slice(before + 1, row), *([slice(0, row)] if closing else [])]
        mean = captions[row].lower().rstrip(":") in ("average", "mean")
        blank = sum(bool(column[row].as_py()) for column in table.columns) == 1
        if (blank and closing) or any(
            _sums_up(numbers[:, row], numbers[:, span][:, data[span]], mean) for span in spans
        ):
            kept[row] = False
        elif closing and pc.match_substring_regex(captions[row], rf"(?i)^{_TOTAL}:?$").as_py():
            raise InputError(
                f"it ends in a row captioned {captions[row]!r}, which looks like a total; "
                "remove that row, or move it further up if it is data"
            )
    if not kept.all():
        first = captions[int(kept.argmin())]
        log.warning("rows of totals, such as %r, are left out: %d", first, (~kept).sum())
    return table.filter(kept)


def _without_bare_sums(table: pa.Table) -> pa.Table:
    """Whatever its caption, a last row is a total if its first numbers are sums of many rows."""
    last = zip(table.columns, table.slice(len(table) - 1).columns, strict=True)
    numeric = (column for column, cell in last if cells.looks_numeric(cell[0].as_py() or ""))
    matches = 0
    for column in islice(numeric, _SUM_COLUMNS):
        values = _numbers(column.combine_chunks())
        if values is not None and np.count_nonzero(np.nan_to_num(values[:-1])) >= _FEWEST_TERMS:
            matches += _sums_up(values[-1:], values[None, :-1], mean=False)
    if matches < 2:
        return table
    log.warning("the last row holds the sums of the others, and is left out")
    return table.slice(0, len(table) - 1)


def _captions(table: pa.Table) -> dict[int, str]:
    """The ascending numbers of the rows that are captioned as totals, with their captions."""
    found: dict[int, str] = {}
    for column in table.columns[:_CAPTION_COLUMNS]:
        rows = np.flatnonzero(pc.match_substring_regex(column, _CAPTION).fill_null(False))
        captions = pc.utf8_trim_whitespace(column.take(rows)).to_pylist()
        found.update(zip(rows.tolist(), captions, strict=True))
    return dict(sorted(found.items()))


def _numbers(column: pa.Array) -> Floats | None:
    """A column's numbers, if it holds nothing else but captions."""
    column = pc.if_else(pc.match_substring_regex(column, _CAPTION), None, column)
    column = pc.replace_substring_regex(column, r"\p{Sc}", "")
    traits = cells.survey(column)
    if traits & cells.Traits.TEXT or not cells.casts(cells.respell(column, traits), pa.float64()):
        return None
    values = cells.parse(cells.respell(column, traits), pa.float64())
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _sums_up(totals: Floats, rows: Floats, mean: bool) -> bool:
    """Whether half or more of the totals, zeros aside, are the sums or means of `rows`."""
    given = np.isfinite(totals) & (totals != 0)
    known = np.isfinite(rows[given])
    results = np.where(known, rows[given], 0).sum(axis=1)
    if mean:
        results /= np.maximum(known.sum(axis=1), 1)
    close = np.isclose(results, totals[given], rtol=1e-3, atol=0.005)
    # One row is its own sum, so a single equal number would be no evidence.
    return bool(close.sum() > (rows.shape[1] == 1) and 2 * close.sum() >= len(close))
