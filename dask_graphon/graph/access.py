"""Preparing an execution context for tasks that read a stored graph."""

from dask_graphon.graph.graph import Graph
from dask_graphon.graph.row_partitioning import require_product_memory
from dask_graphon.runtime.context import ExecutionContext


def prepare_graph_context(
    context: ExecutionContext, graph: Graph, description: str = "the model"
) -> ExecutionContext:
    """Check that the workers can read `graph`, and return a context with the memory to do so."""
    context.check_scratch_shared()
    context.executor.check_readable(graph.stored.group.location, description)
    return require_product_memory(context, graph.matrices.values())
