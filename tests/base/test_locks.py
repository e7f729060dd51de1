import errno

import pytest

from aqa_pipeline.base.files import file_lock


@pytest.mark.parametrize("has_locks", [True, False])
def test_a_lock_keeps_others_out_even_where_the_file_system_has_none(tmp_path, monkeypatch, has_locks):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    if not has_locks:
        monkeypatch.setattr("fcntl.flock", refuse)
    for _ in range(2):
        with file_lock(tmp_path / "lock"), pytest.raises(TimeoutError), file_lock(tmp_path / "lock", wait=False):
            pass
