from contextlib import closing

import pytest

from tests.support.world import World


@pytest.fixture
def world(tmp_path_factory):
    """A home and a supervisor of the test's own."""
    with closing(World(tmp_path_factory.mktemp("w"))) as made:
        yield made


@pytest.fixture(scope="module")
def module_world(tmp_path_factory):
    with closing(World(tmp_path_factory.mktemp("w"))) as made:
        yield made


@pytest.fixture
def shared(module_world):
    """The module's one supervisor, with a project and a session of the test's own."""
    module_world.new_project()
    return module_world
