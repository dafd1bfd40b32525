"""The time to read a text edge list, and the two baselines whose sum it is compared with."""

import pyarrow.csv
import pyarrow.parquet as pq

import dask_graphon as dg
from benchmarking.measurement import time_call

SEPARATORS = {"comma": ",", "tab": "\t", "space": " "}


def write_text_edges(workload, text_path, separator):
    table = pq.read_table(workload.edges_path)
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none"
    )
    with text_path.open("wb") as file:
        file.write(separator.join(table.column_names).encode() + b"\n")
        pyarrow.csv.write_csv(table, file, options)


def time_read_edges(workload, directory, edges_path):
    warm_up_path = directory / "warm-up.txt"
    warm_up_path.write_text("src dst weight\n1 2 1\n")
    options = {"kind": workload.kind, "weight": workload.weight_column}
    dg.read_edges(warm_up_path, **options)
    return time_call(dg.read_edges, edges_path, **options)


def time_pyarrow_read(text_path, separator):
    options = pyarrow.csv.ParseOptions(delimiter=separator)
    return time_call(pyarrow.csv.read_csv, text_path, parse_options=options)
