import sys

import pytest

from tests.library.harness import open_bench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    with open_bench(tmp_path.resolve()) as opened:
        yield opened
