"""Cleanup that waits for the futures that may still read the data.

A lazy result keeps its scratch data alive by reference, but the futures of `persist` or
`Client.compute` do not. Dask renames and fuses tasks, so their keys do not say what they read.
Any future that was created while the data existed is therefore assumed to read it.
"""

import sys
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

_POLL_INTERVAL_SECONDS = 0.2


def get_future_keys() -> frozenset[Hashable]:
    """Return the keys of the default client's futures, if there is a client."""
    client = _get_default_client()
    return frozenset(client.futures.copy()) if client else frozenset()


def run_after_futures(cleanup: Callable[[], None], older_keys: frozenset[Hashable]) -> None:
    """Call `cleanup` now, or once the futures that are not among `older_keys` are released."""
    client = _get_default_client()
    keys = get_future_keys() - older_keys
    if not keys:
        cleanup()
        return
    thread = threading.Thread(target=_wait_and_run, args=(client, keys, cleanup), daemon=True)
    try:
        thread.start()
    except RuntimeError:  # the interpreter is exiting
        cleanup()


def _wait_and_run(client: Any, keys: frozenset[Hashable], cleanup: Callable[[], None]) -> None:
    _wait_while(client, lambda: any(key in client.futures for key in keys))
    # Futures that were derived from those may still have to run their tasks.
    states = list(client.futures.copy().values())
    _wait_while(client, lambda: any(state.status == "pending" for state in states))
    cleanup()


def _wait_while(client: Any, condition: Callable[[], bool]) -> None:
    while client.status == "running" and condition():
        time.sleep(_POLL_INTERVAL_SECONDS)


def _get_default_client() -> Any:
    # Without the import there can be no client, and importing it from a finalizer is unsafe.
    client_module = sys.modules.get("distributed.client")
    try:
        return client_module.default_client() if client_module else None
    except ValueError:
        return None
