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
