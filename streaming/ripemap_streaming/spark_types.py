"""Derive Spark's column types from the records in `ripemap_schemas`."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pyspark.sql import types

PLAIN_TYPES = {
    str: types.StringType(),
    int: types.LongType(),
    float: types.DoubleType(),
    bool: types.BooleanType(),
    bytes: types.BinaryType(),
}


def struct_of(record: type[BaseModel]) -> types.StructType:
    """Give the Spark struct that has a record's fields."""
    return types.StructType(
        [types.StructField(name, _type_of(f.annotation)) for name, f in record.model_fields.items()]
    )


def _type_of(annotation: Any) -> types.DataType:
    origin = get_origin(annotation)
    arguments = [argument for argument in get_args(annotation) if argument is not NoneType]
    if origin in (Union, UnionType, Annotated):
        return _type_of(arguments[0])
    if origin is Literal:
        return PLAIN_TYPES[type(arguments[0])]
    if origin is list:
        return types.ArrayType(_type_of(arguments[0]))
    return PLAIN_TYPES.get(annotation) or struct_of(annotation)
