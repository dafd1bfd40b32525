"""The measurements that scripts/benchmark.py runs."""
