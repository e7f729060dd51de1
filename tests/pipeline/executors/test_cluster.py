import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from aqa_pipeline.pipeline.executors.cluster import share_cluster
from tests.pipeline.executors.ray_nodes import kill_tree, two_nodes, wait_until
from tests.processes import guarded_environment, run_python

DRIVER = """
import json, sys
from aqa_pipeline.pipeline.executors.choice import choose_executor
from tests.pipeline.executors.tasks import wait_on_doomed_node
results = choose_executor(None, "ray", sys.argv[1]).run(wait_on_doomed_node, list("abcde"))
print(json.dumps([result for _, result in results]))
"""


def test_killing_a_node_loses_nothing(tmp_path):
    marker, log = tmp_path / "working", tmp_path / "beyond-loopback"
    with (
        two_nodes(guarded_environment(log), {"DOOMED_NODE_MARKER": str(marker)}) as (address, environment, node),
        ThreadPoolExecutor() as pool,
    ):
        driver = pool.submit(run_python, "-c", DRIVER, address, env=environment)
        wait_until(lambda: marker.exists() or driver.done())
        assert marker.exists(), driver.result().stderr
        kill_tree(node)
        results = json.loads(driver.result().stdout.splitlines()[-1])
    assert sorted(results) == [[task, step] for task in "abcde" for step in (1, 2)]
    assert not log.exists()


@pytest.mark.parametrize(
    ("workers", "nodes", "expected"),
    [
        (None, [{"CPU": 8}, {"CPU": 16}], (2, {"num_cpus": 8, "num_gpus": 0})),
        (4, [{"CPU": 8}, {"CPU": 8}, {}], (4, {"num_cpus": 4, "num_gpus": 0})),
        (None, [{"CPU": 2}, {"CPU": 32, "GPU": 4}], (4, {"num_cpus": 8, "num_gpus": 1})),
        (8, [{"CPU": 32, "GPU": 4}], (8, {"num_cpus": 4, "num_gpus": 0.5})),
    ],
)
def test_tasks_reserve_a_share_that_fits_every_node(workers, nodes, expected):
    assert share_cluster(workers, nodes) == expected
