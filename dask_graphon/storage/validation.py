"""Validation of a manifest: the types of its values, and their consistency with each other."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise

import msgspec

from dask_graphon.errors import StoreError
from dask_graphon.kinds import BySide, Side
from dask_graphon.storage.manifest import (
    GraphMetadata,
    GroupNames,
    LowRankMetadata,
    Manifest,
    Metadata,
    TileLayout,
    decode_manifest,
    encode_metadata,
)

# A message of msgspec has no location if the error is at the top level of the decoded object.
_LOCATION_SEPARATOR = " - at `$."
_MISSING_FIELD_PATTERN = re.compile(r"Object missing required field `(?P<key>.+)`")
_TILES_ATTRIBUTES = BySide("source_tiles", "target_tiles")
_ID_PAGES_ATTRIBUTES = BySide("source_id_pages", "target_id_pages")


def read_manifest(stored: object, store_path: str) -> Manifest:
    """Decode a manifest. Raise StoreError for its first missing, mistyped or inconsistent key."""
    try:
        manifest = decode_manifest(stored)
        problem = next(_find_problems(manifest), None)
    except msgspec.ValidationError as error:
        problem = _describe_decoding_error(error, stored)
    if problem:
        raise StoreError(
            f"The manifest of {store_path} is invalid: {problem}. "
            "The store is damaged; write it again."
        )
    return manifest


def find_non_finite_key(metadata: object) -> str | None:
    """Return the first stored key of `metadata` whose value contains NaN or infinity."""
    stored: dict[str, object] = encode_metadata(metadata)
    return next((key for key, value in stored.items() if not _is_finite(value)), None)


def _is_finite(value: object) -> bool:
    match value:
        case dict():
            return all(map(_is_finite, value.values()))
        case list() | tuple():
            return all(map(_is_finite, value))
        case float():
            return math.isfinite(value)
    return True


def _describe_decoding_error(error: msgspec.ValidationError, stored: object) -> str:
    """Reword a message of msgspec so that it starts with the full path of the invalid key."""
    reason, _, location = str(error).partition(_LOCATION_SEPARATOR)
    # The model is decoded separately, so the locations of its errors are relative to it.
    keys = [_get_key(Manifest, "model")] if _is_valid_except_for_model(stored) else []
    if location:
        keys.append(location.removesuffix("`"))
    missing_field = _MISSING_FIELD_PATTERN.fullmatch(reason)
    if missing_field:
        return ".".join([*keys, missing_field["key"]]) + " is missing"
    key_path = ".".join(keys)
    if "matching regex" in reason:  # only `EntryName` has a pattern
        return f"{key_path} must be a name inside the store, of letters, digits, '_' and '-'"
    return f"{key_path} has the wrong type or value ({reason})"


def _is_valid_except_for_model(stored: object) -> bool:
    try:
        msgspec.convert(stored, Manifest)
    except msgspec.ValidationError:
        return False
    return True


def _get_key(metadata_class: type[Metadata], attribute: str) -> str:
    """Return the key under which an attribute is stored."""
    fields = msgspec.structs.fields(metadata_class)
    return next(field.encode_name for field in fields if field.name == attribute)


def _get_graph_key(attribute: str) -> str:
    return f"{_get_key(Manifest, 'graph')}.{_get_key(GraphMetadata, attribute)}"


def _get_model_key(attribute: str) -> str:
    return f"{_get_key(Manifest, 'model')}.{_get_key(LowRankMetadata, attribute)}"


def _find_problems(manifest: Manifest) -> Iterator[str]:
    """Yield the inconsistencies. Only the first is reliable, as later checks assume the earlier."""
    yield from _find_kind_problems(manifest.graph)
    yield from _find_label_problems(manifest.graph)
    for side in manifest.graph.kind.sides:
        yield from _find_id_type_problems(manifest.graph, side)
        yield from _find_tile_problems(manifest.graph, side)
    yield from _find_node_count_problems(manifest.graph)
    yield from _find_model_problems(manifest)
    for attribute, metadata in (("graph", manifest.graph), ("model", manifest.model)):
        key = None if metadata is None else find_non_finite_key(metadata)
        if key is not None:
            yield f"{_get_key(Manifest, attribute)}.{key} is not a finite number"


def _find_kind_problems(graph: GraphMetadata) -> Iterator[str]:
    is_required_by_attribute = {
        "target_tiles": Side.TARGET in graph.kind.sides,
        "target_id_pages": not graph.kind.has_one_id_space,
        "target_id_type": not graph.kind.has_one_id_space,
    }
    for attribute, is_required in is_required_by_attribute.items():
        is_present = getattr(graph, attribute) is not None
        if is_present != is_required:
            state = "missing" if is_required else "present"
            kind_key = _get_graph_key("kind")
            yield f"{_get_graph_key(attribute)} is {state}, but {kind_key} is {graph.kind!r}"


def _find_label_problems(graph: GraphMetadata) -> Iterator[str]:
    if not graph.classes:
        return
    for attribute in ("class_counts", "conflict_count", "unlabeled_count"):
        if getattr(graph, attribute) is None:
            yield f"{_get_graph_key(attribute)} is missing"
    if graph.class_counts is not None and len(graph.class_counts) != len(graph.classes):
        yield (
            f"{_get_graph_key('class_counts')} must have length {len(graph.classes)}, "
            f"the number of classes; got {len(graph.class_counts)}"
        )


def _find_id_type_problems(graph: GraphMetadata, side: Side) -> Iterator[str]:
    id_type = graph.id_types[side]
    id_class = str if id_type == "string" else int
    for index, page in enumerate(graph.id_pages[side]):
        if not (isinstance(page.first, id_class) and isinstance(page.last, id_class)):
            yield (
                f"{_get_graph_key(_ID_PAGES_ATTRIBUTES[side])}[{index}] must have first and last "
                f"ids of type {id_type}; got {page.first!r} and {page.last!r}"
            )


def _find_tile_problems(graph: GraphMetadata, side: Side) -> Iterator[str]:
    def get_tile_key(attribute: str) -> str:
        return f"{_get_graph_key(_TILES_ATTRIBUTES[side])}.{_get_key(TileLayout, attribute)}"

    tiles = graph.tiles[side]
    bounds = tiles.row_bounds
    block_count = len(bounds) - 1
    id_count = _count_ids(graph, side)
    is_sorted = all(start <= stop for start, stop in pairwise(bounds))
    if block_count < 1 or bounds[0] != 0 or bounds[-1] != id_count or not is_sorted:
        yield f"{get_tile_key('row_bounds')} must ascend from 0 to the number of ids, {id_count}"
    if len(tiles.block_entry_counts) != block_count:
        yield (
            f"{get_tile_key('block_entry_counts')} must have length {block_count}, "
            f"the number of row blocks; got {len(tiles.block_entry_counts)}"
        )


def _find_node_count_problems(graph: GraphMetadata) -> Iterator[str]:
    id_count = sum(_count_ids(graph, side) for side in graph.id_pages.sides)
    if graph.node_count != id_count:
        yield f"{_get_graph_key('node_count')} is {graph.node_count}, but there are {id_count} ids"


def _count_ids(graph: GraphMetadata, side: Side) -> int:
    return sum(page.count for page in graph.id_pages[side])


def _find_model_problems(manifest: Manifest) -> Iterator[str]:
    model = manifest.model
    if model is not None and manifest.group_names.model is None:
        yield f"{_get_key(Manifest, 'group_names')}.{_get_key(GroupNames, 'model')} is missing"
    if model is None and manifest.group_names.model is not None:
        yield f"{_get_key(Manifest, 'model')} is missing"
    if isinstance(model, LowRankMetadata) and len(model.eigenvalues) != model.rank:
        yield (
            f"{_get_model_key('eigenvalues')} must have length {model.rank}, "
            f"which is {_get_model_key('rank')}; got {len(model.eigenvalues)}"
        )
