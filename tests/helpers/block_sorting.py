"""Control over how the row blocks of a small graph are sorted."""

from dask_graphon.ingest import tile_writer

_WRITE_BLOCK = tile_writer._write_block
_MAX_SORTED_ENTRIES = 16


def limit_sort_size(monkeypatch, is_limited):
    """With `is_limited`, merge row blocks incrementally, as is done for those of hubs."""

    def write_block(partitions, max_entries, *arguments):
        entry_limit = _MAX_SORTED_ENTRIES if is_limited else max_entries
        return _WRITE_BLOCK(partitions, entry_limit, *arguments)

    monkeypatch.setattr(tile_writer, "_write_block", write_block)
