"""Settings that say how to read an input whose own bytes leave it open."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class Reading(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Every field becomes a command-line flag and a key of the YAML file."""

    label: Annotated[str, Meta(min_length=1, description="the column to predict")]
    format: Annotated[
        Literal["auto", "parquet", "feather", "orc", "csv", "jsonl", "xlsx", "arff", "libsvm"],
        Meta(description="the input's format, where its file names do not tell"),
    ] = "auto"
    header: Annotated[
        Literal["auto", "yes", "no"], Meta(description="whether a text table has a header row")
    ] = "auto"
    skip_lines: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="how many lines stand above a text table or a sheet's table"),
    ] = None
    separator: Annotated[
        str, Meta(description="the character between a text table's cells, or tab, or space")
    ] = "auto"
    quoting: Annotated[
        Literal["auto", "yes", "no"],
        Meta(description="whether quotes enclose a text table's cells, or are part of the text"),
    ] = "auto"
    decimal: Annotated[
        Literal["auto", "point", "comma"], Meta(description="a text table's decimal mark")
    ] = "auto"
    encoding: Annotated[str, Meta(description="a text file's encoding, such as cp1252")] = "utf-8"
    sheet: Annotated[str | None, Meta(description="the sheet to read from a workbook")] = None
    class_names: Annotated[
        Literal["auto", "exact"],
        Meta(description="exact keeps labels apart that differ only in spelling, such as case"),
    ] = "auto"
    catalog: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        Meta(
            description="a catalog in pyiceberg's configuration; INPUT is then a table identifier"
        ),
    ] = None
