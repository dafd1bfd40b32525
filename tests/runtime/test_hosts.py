"""Clusters whose processes have only a network and one directory or S3 server in common."""

import gc
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import fsspec
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from moto.server import ThreadedMotoServer

import dask_graphon as dg
from dask_graphon.cli.main import main

GRAPH = dg.BlockModel(5000, 30, 4)
SUBNET_PREFIX = "10.77.0."  # This subnet exists only inside the test's network namespaces.
CLIENT_TIMEOUT_SECONDS = 200


@dataclass(frozen=True)
class Host:
    """A network namespace that simulates a machine."""

    namespace: str
    ip_address: str

    @property
    def command_prefix(self):
        """The arguments that run the command after them on this host."""
        return ["ip", "netns", "exec", self.namespace]


def compute_top_links(model):
    return model.top_links().compute().reset_index(drop=True)


def run_ip_command(arguments):
    subprocess.run(["ip", *arguments.split()], check=True, capture_output=True)


@contextmanager
def run_in_background(command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def try_create_namespace(name):
    """Create a network namespace, and return whether that succeeded."""
    if not shutil.which("ip"):
        return False
    return subprocess.call(["ip", "netns", "add", name], stderr=subprocess.DEVNULL) == 0


def connect_to_bridge(host, bridge_host, port_name):
    peer = f"peer name {port_name} netns {bridge_host.namespace}"
    run_ip_command(f"-n {host.namespace} link add lan type veth {peer}")
    run_ip_command(f"-n {bridge_host.namespace} link set {port_name} master lan up")


def enable_interfaces(host):
    run_ip_command(f"-n {host.namespace} address add {host.ip_address}/24 dev lan")
    run_ip_command(f"-n {host.namespace} link set lan up")
    run_ip_command(f"-n {host.namespace} link set lo up")


@pytest.fixture
def hosts():
    """Yield three hosts. The last two are connected to a bridge in the first."""
    all_hosts = [
        Host(f"graphon-{os.getpid()}-{number}", f"{SUBNET_PREFIX}{number}") for number in (1, 2, 3)
    ]
    bridge_host, *other_hosts = all_hosts
    if not try_create_namespace(bridge_host.namespace):
        pytest.skip("network namespaces are not available")
    with ExitStack() as stack:
        stack.callback(run_ip_command, f"netns delete {bridge_host.namespace}")
        run_ip_command(f"-n {bridge_host.namespace} link add lan type bridge")
        enable_interfaces(bridge_host)
        for index, host in enumerate(other_hosts):
            run_ip_command(f"netns add {host.namespace}")
            stack.callback(run_ip_command, f"netns delete {host.namespace}")
            connect_to_bridge(host, bridge_host, f"port{index}")
            enable_interfaces(host)
        yield all_hosts


def run_python(host, arguments):
    command = [*host.command_prefix, sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=CLIENT_TIMEOUT_SECONDS)


@contextmanager
def start_cluster(scheduler_host, worker_hosts, private_directory):
    """Yield the address of a cluster whose workers have separate disks at `private_directory`."""
    address = f"tcp://{scheduler_host.ip_address}:8786"
    dask_program = [sys.executable, "-m", "dask"]
    mount_prefix = ["sh", "-c", f'mount -t tmpfs none {private_directory} && exec "$@"', "sh"]
    with ExitStack() as stack:
        options = ["--host", scheduler_host.ip_address, "--no-dashboard"]
        command = [*scheduler_host.command_prefix, *dask_program, "scheduler", *options]
        stack.enter_context(run_in_background(command))
        for host in worker_hosts:
            options = ["--host", host.ip_address, "--nthreads", "1", "--no-nanny", "--no-dashboard"]
            worker_command = [*dask_program, "worker", address, *options]
            command = [*host.command_prefix, *mount_prefix, *worker_command]
            stack.enter_context(run_in_background(command))
        wait_program = (
            "from distributed import Client\n"
            f"Client({address!r}, timeout=60).wait_for_workers({len(worker_hosts)})"
        )
        run_python(scheduler_host, ["-c", wait_program]).check_returncode()
        yield address


def test_separate_hosts_require_shared_scratch_and_output(hosts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GRAPH.write(tmp_path / "edges")
    private_directory = tmp_path / "private"
    private_directory.mkdir()
    scheduler_host, *worker_hosts = hosts
    arguments_by_private_path = {
        "scratch": ["links", "--scratch", private_directory],
        "output": [private_directory / "links"],
    }
    with start_cluster(scheduler_host, worker_hosts, private_directory) as address:
        predict_command = ["-m", "dask_graphon", "predict", "edges", "--scheduler", address]
        for description, arguments in arguments_by_private_path.items():
            result = run_python(scheduler_host, [*predict_command, *arguments])
            assert result.returncode == 1
            assert result.stderr.startswith(f"error: The worker tcp://{SUBNET_PREFIX}")
            assert f"cannot see the {description}" in result.stderr
            assert not list(private_directory.iterdir())
        result = run_python(scheduler_host, [*predict_command, "links", "--scratch", "shared"])
        assert result.returncode == 0, result.stderr
    expected_links = compute_top_links(dg.LinkPredictor().fit(GRAPH.edges()))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "links"), expected_links)


@pytest.fixture
def s3_filesystem(monkeypatch):
    """Yield the file system of a mock S3 server on loopback, with the empty bucket `graphs`."""
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    host, port = server.get_host_and_port()
    environment = {
        "AWS_ENDPOINT_URL": f"http://{host}:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    filesystem = fsspec.filesystem("s3", use_listings_cache=False)
    filesystem.mkdir("graphs")
    yield filesystem
    gc.collect()  # Scratch data must be removed while the server is still running.
    server.stop()


def test_cluster_uses_s3_for_input_scratch_and_output(s3_filesystem):
    command_lines = [
        "ingest s3://graphs/edges.zarr s3://graphs/graph",
        "fit s3://graphs/edges.parquet s3://graphs/model --method usvt",
        "export s3://graphs/model s3://graphs/links.parquet --best 5",
        "export s3://graphs/model s3://graphs/links.parquet --top 10 --overwrite",
        "export s3://graphs/model s3://graphs/best.csv --best 5",
        "ingest s3://graphs/best.csv s3://graphs/graph --overwrite",
    ]
    cluster_options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **cluster_options) as cluster, Client(cluster):
        GRAPH.write("s3://graphs/edges.zarr")
        GRAPH.write("s3://graphs/edges.parquet")
        for command_line in command_lines:
            assert main([*command_line.split(), "--scratch", "s3://graphs/scratch"]) == 0

    local_model = dg.USVT().fit(GRAPH.edges())
    exported_links = pd.read_parquet("graphs/links.parquet", filesystem=s3_filesystem)
    pd.testing.assert_frame_equal(exported_links, compute_top_links(local_model))
    assert dg.open_graph("s3://graphs/graph").n_edges == 5
    assert dg.load("s3://graphs/model").probability(1, 2) == local_model.probability(1, 2)
    expected_names = {"edges.zarr", "edges.parquet", "graph", "model", "links.parquet", "best.csv"}
    top_level_names = {path.split("/")[1] for path in s3_filesystem.find("graphs")}
    assert top_level_names == expected_names
