"""The rows of a Parquet or Arrow table as records, with the values that JSON would have given."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from tokenmill.corpus.records import Batch, BatchBuilder

_Convert = Callable[[Any], Any]
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def to_records(file: str, rows: pa.RecordBatch, first_row: int, input_bytes: int) -> Batch:
    try:
        rows.validate(full=True)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{file} is damaged, at row {first_row} or after: {error}") from None
    builder, converters = BatchBuilder(file), {field.name: _converter(field.type) for field in rows.schema}
    for number, row in enumerate(rows.to_pylist(), first_row):
        try:
            builder.add_record(number, {name: converters[name](value) for name, value in row.items()})
        except (ValueError, RecursionError) as error:
            builder.reject(number, f"a value cannot be read: {error}")
    return builder.take(input_bytes)


def _converter(kind: pa.DataType) -> _Convert:
    convert = _converter_of_values(kind)
    return lambda value: None if value is None else convert(value)


def _converter_of_values(kind: pa.DataType) -> _Convert:
    if getattr(kind, "extension_name", None) == "arrow.json":  # the Json feature of `datasets`
        return json.loads
    if pa.types.is_struct(kind):
        # A struct has the fields of all rows. Those that this row did not have are null.
        fields = {field.name: _converter_of_values(field.type) for field in kind}
        return lambda struct: {name: fields[name](value) for name, value in struct.items() if value is not None}
    if pa.types.is_map(kind):
        convert = _converter(kind.item_type)
        return lambda pairs: {str(key): convert(value) for key, value in pairs}
    if isinstance(kind, _LISTS):
        convert = _converter(kind.value_type)
        return lambda items: list(map(convert, items))
    return _scalar


def _scalar(value: Any) -> Any:
    if isinstance(value, (str, int, float)):
        return value
    if isinstance(value, bytes):
        return value.decode()
    # Such as a date, which Arrow makes of a string that looks like one. How it was spelled is lost.
    raise ValueError(f"it is a {type(value).__name__}, which JSON does not have: save it as a string")
