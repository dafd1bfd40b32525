"""The limit on BLAS threads inside tasks."""

from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info

from dask_graphon.runtime.context import create_context


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}


def test_blas_is_serial_in_tasks_on_any_thread_and_restored_afterwards():
    original_counts = get_blas_thread_counts()
    run_task = create_context().plan.run_task
    assert run_task(get_blas_thread_counts) <= {1}
    with ThreadPoolExecutor(4) as executor:
        for thread_counts in executor.map(run_task, [get_blas_thread_counts] * 20):
            assert thread_counts <= {1}
    assert get_blas_thread_counts() == original_counts
