"""A real Ray cluster on loopback."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.processes import wait_until

# Ray swaps 127.0.0.1 for the machine's outward address, but leaves the rest of loopback alone.
HOST = "127.0.0.2"
# Keeps a Ray process from looking for the machine's outward address. A second node cannot take it, nor needs it.
STAY_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
QUICK_FAILURES = (
    '{"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000, "health_check_failure_threshold": 2}'
)


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextmanager
def two_nodes(environment, second_node_environment):
    """Yield the cluster's address, the environment for a driver, and the second node's process."""
    environment = environment | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    driver_environment = environment | STAY_ON_LOOPBACK
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    nodes = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # short: it holds Unix sockets
        # Without this file, a head node asks cloud metadata addresses where it is.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        environment = environment | {
            "HOME": folder,
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or it reports that reporting is off
            "PYTHONUNBUFFERED": "1",
        }

        def start(*options, extra):
            log = Path(folder, f"node-{len(nodes)}.log")
            command = [Path(sys.executable).with_name("ray"), "start", "--block", f"--node-ip-address={HOST}"]
            command += ["--num-cpus=1", "--num-gpus=0", "--object-store-memory=100000000", *options]
            with log.open("w") as output:
                nodes.append(subprocess.Popen(command, env=environment | extra, stdout=output, stderr=output))
            wait_until(lambda: "runtime started" in log.read_text() or nodes[-1].poll() is not None)
            assert nodes[-1].poll() is None, log.read_text()

        try:
            head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={folder}"]
            start(*head, f"--system-config={QUICK_FAILURES}", extra=STAY_ON_LOOPBACK)
            start(f"--address={HOST}:{port}", extra=second_node_environment)
            yield f"{HOST}:{port}", driver_environment, nodes[1]
        finally:
            for node in nodes:
                kill_tree(node)
