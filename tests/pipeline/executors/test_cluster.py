import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from aqa_pipeline.pipeline.executors.ray import share_cluster
from tests.pipeline.executors.ray_nodes import kill_tree, two_nodes
from tests.pipeline.extraction.stand_in import read_features, segments_from, write_numbered_video, write_weights
from tests.processes import guarded_environment, run_python, wait_until

DRIVER = "from tests.pipeline.executors.doomed import run_driver; run_driver()"


def write_project(folder):
    """Three videos of two clips each. Gives the features that the clips must have."""
    expected, videos = {}, []
    for index, name in enumerate("abc"):
        write_numbered_video(folder / f"{name}.mp4", 75, first=80 * index)
        (folder / f"{name}.csv").write_text(f"clip_id,start,end,apparatus\n{name}1,0,1.28,VT\n{name}2,1.6,2.88,VT\n")
        videos.append({"path": f"{name}.mp4", "clips": f"{name}.csv"})
        expected |= {f"{name}1": segments_from(80 * index), f"{name}2": segments_from(80 * index + 40)}
    extract = {"weights": write_weights(folder / "weights.pth").name, "precision": "fp32", "device": "cpu"}
    manifest = {"name": "meet", "competitions": [{"id": "c", "videos": videos}], "extract": extract}
    (folder / "data_manifest.yaml").write_text(json.dumps(manifest))
    return expected


def test_killing_a_node_loses_and_doubles_nothing(tmp_path):
    marker, log, expected = tmp_path / "working", tmp_path / "beyond-loopback", write_project(tmp_path)
    environment = guarded_environment(log) | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    with (
        two_nodes(environment, {"DOOMED_NODE_MARKER": str(marker)}) as (address, environment, node),
        ThreadPoolExecutor() as pool,
    ):
        driver = pool.submit(run_python, "-c", DRIVER, tmp_path, address, env=environment)
        wait_until(lambda: marker.exists() or driver.done())
        assert marker.exists(), driver.result().stderr
        wait_until(lambda: len(list(tmp_path.glob("work/features/*/[!.]*.npz"))) % 2)  # its one clip has arrived
        kill_tree(node)
        assert "6 computed, 0 kept" in driver.result().stdout, driver.result().stderr
    assert read_features(tmp_path / "work/features.h5") == expected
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
