"""Class labels that look like numbers, and whose meaning a numeric type would change."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from leanset.arrays import Map
from leanset.io import cells
from leanset.io.cells import Traits
from leanset.io.columns import fold_name
from leanset.io.footers import HUGGING_FACE_KEY
from leanset.io.formats.parquet import open_parquet
from leanset.io.staging import Footer
from leanset.objects import locate

_MAX_SPELLINGS = 20_000

log = logging.getLogger(__name__)


def keep_codes_as_text(footers: Sequence[Footer], label: str, map_: Map) -> list[Footer]:
    """Mark the column `label` as text if it has codes, such as 410.1 and 410.10, of equal value."""
    columns = {
        index: (footer.staged, name, traits)
        for index, footer in enumerate(footers)
        for name, traits in footer.notes.traits.items()
        if footer.staged and fold_name(name) == fold_name(label)
        if cells.type_of(Traits(traits)) == pa.float64()
    }
    spellings_by_value = defaultdict(set)
    for spellings in map_(_read_fraction_spellings, list(columns.values())) if columns else []:
        for spelling in spellings:
            spellings_by_value[float(spelling)].add(spelling)
    collision = next(
        (sorted(group) for group in spellings_by_value.values() if len(group) > 1), None
    )
    marked = list(footers)
    if collision:
        log.warning("the label %r is read as text, so that %s and %s differ", label, *collision[:2])
        for index, (_, name, _) in columns.items():
            notes = footers[index].notes
            traits = notes.traits | {name: int(Traits.TEXT)}
            marked[index] = replace(footers[index], notes=replace(notes, traits=traits))
    return marked


def mask_unlabelled_indices(table: pa.Table, label: str) -> pa.Table:
    """Replace -1 by null in `label` if Hugging Face's metadata declares it a `ClassLabel`."""
    try:
        features = json.loads(table.schema.metadata[HUGGING_FACE_KEY])["info"]["features"]
        names = [
            name
            for name, feature in features.items()
            if fold_name(name) == fold_name(label) and feature["_type"] == "ClassLabel"
        ]
    except (AttributeError, KeyError, TypeError, ValueError):
        return table
    for index, field in enumerate(table.schema):
        if field.name in names and pa.types.is_signed_integer(field.type):
            masked = pc.if_else(pc.equal(table[index], -1), None, table[index])
            table = table.set_column(index, field, masked)
    return table


def _read_fraction_spellings(column: tuple[str, str, int]) -> set[str]:
    """Return the distinct cells with a decimal mark, given a staged file, a name and its traits."""
    uri, name, traits = column
    spellings: set[str] = set()
    with locate(uri).open() as file:
        for batch in open_parquet(file, stream=True).iter_batches(columns=[name]):
            values = cells.respell(cells.clean(pc.unique(batch[name])), Traits(traits))
            spellings.update(values.filter(pc.match_substring(values, ".")).to_pylist())
            if len(spellings) > _MAX_SPELLINGS:
                break
    return spellings
