"""The typed metadata of graphs and models. Only this module maps it to stored names.

`field(name=...)` gives a stored key where it differs from the attribute. A field with a default
may be absent from a store, and is not written while it has that default.
"""

from enum import StrEnum
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from dask_graphon.kinds import BySide, GraphKind, Side

FORMAT_VERSION = 2
MANIFEST_ATTRIBUTE = "dask_graphon"  # of the root group

Count = Annotated[int, Meta(ge=0)]
EntryName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_][A-Za-z0-9_-]*\Z")]  # stays in the store
NodeId = int | str
Label = bool | int | float | str
IdTypeName = Literal["int64", "uint64", "string"]
DuplicateRule = Literal["sum", "max", "mean", "mirrored"]


class ArrayName(StrEnum):
    """The stored name of each array of a model, before any prefix."""

    FACTORS = "factors"
    NEIGHBOR_WEIGHTS = "votes"
    FOLD_IN_MATRIX = "folding"
    ADJACENCY_NODES = "neighbour-nodes"
    ADJACENCY_ENTRIES = "neighbours"
    ADJACENCY_LABELS = "neighbour-labels"
    NETWORK = "network"
    TRIANGLE_COUNTS = "triangles"
    KNOWN_PAIR_KEYS = "known-pairs"
    KNOWN_PAIR_SCORES = "known-scores"
    LABEL_COUNTS = "label-counts"
    LABEL_STATISTICS = "traits"
    LABEL_AFFINITIES = "affinities"
    EMBEDDING_SAMPLE = "sample"


class TileArray(StrEnum):
    ROWS = "rows"
    INDICES = "indices"
    VALUES = "values"


AUXILIARY_PREFIX = "wide_"  # of the arrays of a LinkPredictor's auxiliary factors
_SIDE_PREFIXES = BySide("", "target_")


def get_array_name(name: ArrayName, side: Side, prefix: str = "") -> str:
    """Return the stored name of an array that each side has."""
    return f"{prefix}{_SIDE_PREFIXES[side]}{name}"


def get_tile_array_name(side: Side, block: int, column_group: int, array: TileArray) -> str:
    return f"{_SIDE_PREFIXES[side]}tile-{block}-{column_group}-{array}"


def get_id_page_name(side: Side, range_index: int, page_index: int) -> str:
    return f"{_SIDE_PREFIXES[side]}ids-{range_index}-{page_index}"


def get_id_page_array_names(page_name: str, id_type: IdTypeName) -> list[str]:
    """Return the array of a page's integers, or those of its offsets and its UTF-8 bytes."""
    return [f"{page_name}-offsets", f"{page_name}-utf8"] if id_type == "string" else [page_name]


class Metadata(msgspec.Struct, frozen=True, omit_defaults=True):
    """The base of all stored metadata. `msgspec.structs.replace` makes a changed copy."""


class IdPage(Metadata, frozen=True):
    """A range of the sorted ids."""

    name: EntryName
    count: Count
    first: NodeId
    last: NodeId
    max_id_bytes: Count = field(name="longest")


class TileLayout(Metadata, frozen=True):
    """How one matrix is divided into row blocks and column groups."""

    row_bounds: list[Count]
    group_bits: Annotated[int, Meta(ge=0, le=32)]  # a column group has 2 ** group_bits columns
    block_entry_counts: list[Count] = field(name="block_entries")
    max_tile_bytes: Count = field(name="largest_tile")


class GraphMetadata(Metadata, frozen=True, kw_only=True):
    kind: GraphKind
    node_count: Count = field(name="n_nodes")
    edge_count: Count = field(name="n_edges")
    row_count: Count = field(name="n_rows")  # of the input
    self_loop_count: Count = field(name="n_self_loops")
    duplicate_count: Count = field(name="n_duplicates")
    source_id_type: IdTypeName = field(name="id_type")
    source_id_pages: list[IdPage] = field(name="id_pages")
    source_tiles: TileLayout = field(name="tiles")
    target_id_type: IdTypeName | None = None  # only if bipartite
    target_id_pages: list[IdPage] | None = None
    target_tiles: TileLayout | None = None  # of the transpose; not if undirected
    column_names: list[str | int] | None = field(default=None, name="headings")  # if all had names
    input_columns: list[str | int] | None = field(default=None, name="columns")  # names or indices
    weight_unit: float | None = None  # the weight that a stored value of 1 stands for
    duplicate_rule: DuplicateRule | None = field(default=None, name="duplicates")
    classes: list[Label] | None = None
    class_counts: list[Count] | None = None
    conflict_count: Count | None = field(default=None, name="n_conflicts")
    unlabeled_count: Count | None = field(default=None, name="n_unlabelled")

    @property
    def id_types(self) -> BySide[IdTypeName]:
        return _pair_sides(self.source_id_type, self.target_id_type)

    @property
    def id_pages(self) -> BySide[list[IdPage]]:
        return _pair_sides(self.source_id_pages, self.target_id_pages)

    @property
    def tiles(self) -> BySide[TileLayout]:
        return _pair_sides(self.source_tiles, self.target_tiles)


class SpectralParameters(Metadata, frozen=True):
    """The constructor parameters of `USVT` that define a model."""

    threshold: str | float
    shrinkage: Literal["optimal", "hard", "soft"]
    normalize: str | bool
    rho: str | float
    max_rank: Count
    random_state: Count | None


class LinkParameters(Metadata, frozen=True):
    """Those of `LinkPredictor`."""

    max_rank: Count
    random_state: Count | None


class LabelParameters(Metadata, frozen=True):
    """Those of `LabelPredictor`."""

    method: Literal["blend", "paper"]
    rank: Count | None
    eps: str | float
    label_weights: list[list[Label]] | None  # (label, weight) pairs, since JSON keys are text
    random_state: Count | None


class SpectrumRecord(Metadata, frozen=True):
    """The components that the solver saw, for plots."""

    magnitudes: list[float] = field(name="sizes")
    thresholds: list[float] = field(name="bars")
    is_kept: list[bool] = field(name="kept")


class LinkFunctionParameters(Metadata, frozen=True):
    shift: float
    tail_width: float


class LowRankMetadata(Metadata, frozen=True, kw_only=True):
    """A low-rank estimate. The stores of format 1 have none of the optional fields."""

    rank: Count
    eigenvalues: list[float]
    is_rank_capped: bool = field(name="rank_capped")
    is_converged: bool = field(name="converged")
    pass_count: Count = field(name="n_passes")
    is_normalized: bool | None = field(default=None, name="normalized")  # it has a degree term
    rho: float | None = None
    # For each shrinkage, the weight that it gives each component after the degree term.
    component_weights: dict[str, list[float]] | None = field(default=None, name="weights")
    spectrum: SpectrumRecord | None = None
    link_function: LinkFunctionParameters | None = field(default=None, name="link")
    weight_cap: float | None = None
    capped_weight_count: Count | None = field(default=None, name="n_capped_weights")
    array_names: list[EntryName] = field(default_factory=lambda: ["factors"], name="arrays")


class USVTMetadata(LowRankMetadata, frozen=True, kw_only=True, tag_field="method", tag="usvt"):
    parameters: SpectralParameters = field(name="params")


class LinkMetadata(LowRankMetadata, frozen=True, kw_only=True, tag_field="method", tag="links"):
    parameters: LinkParameters = field(name="params")
    max_intermediate_degree: Count = field(name="hub")
    feature_count: Count = field(name="n_inputs")  # 0 if there is no network
    path_gain: float | None  # None if there were too few edges to measure it
    calibration_curve: list[list[float]] | None = field(name="curve")  # scores, probabilities
    auxiliary_eigenvalues: list[float] | None = field(default=None, name="wide_eigenvalues")


class LabelMetadata(Metadata, frozen=True, kw_only=True, tag_field="method", tag="labels"):
    parameters: LabelParameters = field(name="params")
    rank: Count
    has_label_structure: bool = field(name="label_structure")
    array_names: list[EntryName] = field(name="arrays")


class BlendLabelMetadata(LabelMetadata, frozen=True, kw_only=True):
    part_signs: list[list[float]] = field(name="signs")  # of the columns of each embedding part
    smoothing: list[float] | None = None  # for the source and for the target
    min_label_counts: list[float] | None = field(default=None, name="least_labels")
    logit_scale: float | None = field(default=None, name="trust")
    label_gain: float | None = None


class SpectralLabelMetadata(LabelMetadata, frozen=True, kw_only=True):
    """Of `method="paper"`."""

    eps: float
    label_weights: list[float]
    column_scales: list[list[float]]  # for each side
    eigenvalues: list[float]


type ModelMetadata = USVTMetadata | LinkMetadata | BlendLabelMetadata | SpectralLabelMetadata


class GroupNames(Metadata, frozen=True):
    """The subgroups that hold the arrays."""

    graph: EntryName
    model: EntryName | None = None


class Manifest(Metadata, frozen=True):
    format: int
    group_names: GroupNames = field(name="folders")
    graph: GraphMetadata
    model: object = None  # a ModelMetadata, whose class `decode_model_metadata` selects


def _pair_sides[Value](source: Value, target: Value | None) -> BySide[Value]:
    return BySide.share(source) if target is None else BySide(source, target)


def encode_metadata(value: object) -> Any:
    """Return metadata as JSON values, under its stored keys."""
    return msgspec.to_builtins(value, enc_hook=lambda numpy_value: numpy_value.tolist())


def get_format_version(stored_manifest: Any) -> int:
    """Return the format of a manifest that may be too new to decode."""
    return int(stored_manifest["format"])


def get_group_names(stored_manifest: Any) -> object:
    """Return the encoded `GroupNames` of a manifest that may be invalid."""
    return stored_manifest.get("folders")


def decode_manifest(stored: object) -> Manifest:
    """Raise `msgspec.ValidationError` if a key is missing or has the wrong type."""
    manifest = msgspec.convert(stored, Manifest)
    if manifest.model is None:
        return manifest
    return msgspec.structs.replace(manifest, model=decode_model_metadata(manifest.model))


def convert_metadata[Value](metadata_type: type[Value], stored: object) -> Value:
    return msgspec.convert(encode_metadata(stored), metadata_type)


def get_method_name(metadata: ModelMetadata) -> str:
    """Return "usvt", "links" or "labels"."""
    return str(metadata.__struct_config__.tag)


def decode_graph_metadata(stored: object) -> GraphMetadata:
    return convert_metadata(GraphMetadata, stored)


def decode_model_metadata(stored: object) -> ModelMetadata:
    stored = encode_metadata(stored)
    metadata = msgspec.convert(stored, USVTMetadata | LinkMetadata | LabelMetadata)
    if isinstance(metadata, USVTMetadata | LinkMetadata):
        return metadata
    if metadata.parameters.method == "paper":
        return msgspec.convert(stored, SpectralLabelMetadata)
    return msgspec.convert(stored, BlendLabelMetadata)


def summarize_metadata(graph: GraphMetadata, model: ModelMetadata | None = None) -> dict[str, Any]:
    """Return the documented result of `summary()`: the stored values, less the bulky ones."""
    omitted_keys = {"id_pages", "tiles", "headings", "weight_unit"}
    omitted_keys |= {"target_id_type", "target_id_pages", "target_tiles"}
    omitted_keys |= {"arrays", "weights", "signs", "curve"}
    summary = encode_metadata(graph)
    if graph.kind is GraphKind.BIPARTITE:
        summary["n_sources"] = graph.tiles.source.row_bounds[-1]
        summary["n_targets"] = graph.tiles.target.row_bounds[-1]
    summary["weighted"] = graph.weight_unit is not None
    summary |= encode_metadata(model or {})
    return {key: value for key, value in summary.items() if key not in omitted_keys}
