"""Edge labels: numbers or text with few distinct values. A null marks an edge without a label."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dask_graphon.errors import InputError, LimitError
from dask_graphon.readers.arrow_arrays import convert_to_arrow
from dask_graphon.readers.ids import TEXT_TYPE

type Label = str | int | float

MAX_LABEL_COUNT = 100
_UNLABELED_CODE = 0
_NUMBER_PATTERN = r"^[+-]?((0|[1-9][0-9]*)([.,][0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_NULL_WORDS = ("na", "nan", "null")
_BOOLEAN_WORDS = {"true": True, "false": False}


def normalize_labels(values: Any, source_name: str) -> pa.DictionaryArray:
    """Convert an array or sequence of labels to a dictionary-encoded array."""
    try:
        labels = _encode_dictionary(convert_to_arrow(values))
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(
            f"{source_name} has labels that are not all numbers or all text ({error}). "
            "Convert them."
        ) from None
    check_label_count(len(labels.dictionary), source_name)
    distinct_labels = labels.dictionary.to_pylist()
    if not all(isinstance(label, str | int | float | None) for label in distinct_labels):
        raise InputError(
            f"{source_name} has {labels.dictionary.type} labels. Convert them to numbers or text."
        )
    return labels


def check_label_count(label_count: int, source_name: str) -> None:
    if label_count > MAX_LABEL_COUNT:
        raise LimitError(
            f"{source_name} has more than {MAX_LABEL_COUNT} distinct labels. Round or bin them "
            "first, as with pandas.qcut; or, for amounts, use weight= (--weight)."
        )


def encode_label_classes(
    label_lists: Iterable[list[Any]], is_untyped: bool, source_name: str
) -> tuple[list[Any], list[np.ndarray]]:
    """Return the sorted classes in `label_lists`, and the class codes of each list's labels.

    Codes start at 1, and 0 means no label. With `is_untyped`, text labels become booleans or
    numbers if all of them can. Otherwise, if any label is text, all become text.
    """
    lists = [[None if _is_missing(label) else label for label in labels] for labels in label_lists]
    distinct_labels = list({label for labels in lists for label in labels if label is not None})
    class_by_label = _map_labels_to_classes(distinct_labels, is_untyped, source_name)
    classes: list[Any] = list(set(class_by_label.values()))
    classes.sort()
    check_label_count(len(classes), source_name)
    if not classes:
        raise InputError(f"{source_name} has no labels in that column. Check the label= (--label).")
    code_by_label: dict[Label | None, int] = {
        label: classes.index(value) + 1 for label, value in class_by_label.items()
    }
    codes = [
        np.array([code_by_label.get(label, _UNLABELED_CODE) for label in labels], np.uint8)
        for labels in lists
    ]
    return classes, codes


def _encode_dictionary(labels: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    if isinstance(labels, pa.ChunkedArray):
        labels = labels.combine_chunks()
    if pa.types.is_dictionary(labels.type):
        labels = labels.dictionary_decode()
    if pa.types.is_decimal(labels.type):
        # Parsing the digits gives the nearest float, which a direct cast does not guarantee.
        number_type = pa.float64() if labels.type.scale else pa.int64()
        labels = labels.cast(TEXT_TYPE).cast(number_type)
    return labels.dictionary_encode()


def _is_missing(label: Label | None) -> bool:
    is_nan = label != label
    return is_nan or label == ""


def _map_labels_to_classes(
    labels: list[Label], is_untyped: bool, source_name: str
) -> dict[Label, Label]:
    """Return each label's class. Among booleans or numbers, a word such as "NA" has no class."""
    texts = [label for label in labels if isinstance(label, str)]
    numbers = [label for label in labels if not isinstance(label, str)]
    if not texts:
        return _map_numeric_labels(numbers, [], source_name)
    words = [text for text in texts if text.lower() not in _NULL_WORDS]
    if is_untyped and words:
        if all(word.lower() in _BOOLEAN_WORDS for word in words):
            booleans: dict[Label, Label] = {word: _BOOLEAN_WORDS[word.lower()] for word in words}
            return booleans | {number: number for number in numbers}
        is_number = pc.match_substring_regex(pa.array(words, TEXT_TYPE), _NUMBER_PATTERN)
        if pc.all(is_number).as_py():
            return _map_numeric_labels(numbers, words, source_name)
    return {label: str(label) for label in labels}


def _map_numeric_labels(
    numbers: list[int | float], numeric_texts: list[str], source_name: str
) -> dict[Label, Label]:
    """Return each label's value, as an integer if all are whole and none was stored as a float."""
    values: dict[Label, int | float] = {number: number for number in numbers}
    for text in numeric_texts:
        values[text] = float(text.replace(",", "."))
    if not all(np.isfinite(value) for value in values.values()):
        raise InputError(f"{source_name} has an infinite label. Drop those rows, or replace it.")
    are_whole = all(value == int(value) for value in values.values())
    has_stored_float = any(type(number) is float for number in numbers)
    if has_stored_float or not are_whole:
        return dict(values)
    return {
        label: value if isinstance(value, bool) else int(value) for label, value in values.items()
    }
