import os
from pathlib import Path

import pytest


@pytest.fixture
def locked(monkeypatch):
    """Names of files that cannot be replaced, as when Excel has them open on Windows."""
    names, replace = set(), Path.replace

    def unless_locked(self, target):
        if Path(target).name in names:
            raise PermissionError(13, "Access is denied", str(target))
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", unless_locked)
    return names


@pytest.fixture(params=["before the rename", "after the rename"])
def saving_meanwhile(request, monkeypatch):
    """Call it with a file and a person's save of that file, which then falls within our next writing of it."""
    fsync, replace = os.fsync, Path.replace

    def arrange(path, save):
        due = [save]

        def fsync_and_save(descriptor):
            fsync(descriptor)
            if due and any(path.parent.glob(f".*.partial{path.suffix}")):
                due.pop()()

        def replace_and_save(self, target):
            replace(self, target)
            if due and Path(target) == path:
                due.pop()()

        if request.param == "before the rename":
            monkeypatch.setattr(os, "fsync", fsync_and_save)
        else:
            monkeypatch.setattr(Path, "replace", replace_and_save)

    return arrange
