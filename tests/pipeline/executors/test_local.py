import os

import pytest

from aqa_pipeline import AqaError
from aqa_pipeline.pipeline.executors import choose_executor
from aqa_pipeline.pipeline.executors.contract import TaskFailed
from aqa_pipeline.pipeline.executors.local import Worker, share_machine, visible_gpus
from tests.pipeline.executors.tasks import behave, process_id


def results_by_task(executor, tasks):
    results = {}
    for task, result in executor.run(behave, tasks):
        results.setdefault(task, []).append(result)
    return results


@pytest.mark.parametrize("workers", [0, 1, 3])
def test_any_number_of_workers_gives_the_same_results(workers):
    assert results_by_task(choose_executor(workers), ["a", "refuse", "raise", "b"]) == {
        "a": ["a began", "a ended"],
        "refuse": ["refuse began", TaskFailed("a.mp4 is no video")],
        "raise": ["raise began", TaskFailed("KeyError: 'stream'")],
        "b": ["b began", "b ended"],
    }


def test_a_crash_costs_only_its_task():
    results = results_by_task(choose_executor(1), ["crash", "a"])
    assert results["crash"][0] == "crash began"
    assert "crashed" in results["crash"][1].reason
    assert results["a"] == ["a began", "a ended"]


def test_a_hang_costs_only_its_task():
    worker = Worker({})
    assert list(worker.run(behave, "a", 60)) == ["a began", "a ended"]
    assert "hung" in list(worker.run(behave, "hang", 0.5))[-1].reason
    assert list(worker.run(behave, "b", 60)) == ["b began", "b ended"]
    worker.stop()


def test_a_worker_lives_through_many_tasks_and_ends_with_the_run():
    (worker_id,) = {result for _, result in choose_executor(1).run(process_id, [1, 2, 3])}
    assert worker_id != os.getpid()
    with pytest.raises(ProcessLookupError):
        os.kill(worker_id, 0)


def test_workers_share_out_the_visible_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    assert [share["CUDA_VISIBLE_DEVICES"] for share in share_machine(3, visible_gpus())] == ["2", "5", "2"]


def test_an_address_without_ray_is_refused():
    with pytest.raises(AqaError, match="--executor ray"):
        choose_executor(address="127.0.0.1:6379")


def test_a_workers_log_and_traceback_reach_the_callers_log(caplog):
    with caplog.at_level("INFO", "aqa_pipeline"):
        results_by_task(choose_executor(1), ["a", "raise"])
    assert "half of a" in caplog.text
    assert 'in behave\n    raise KeyError("stream")' in caplog.text
