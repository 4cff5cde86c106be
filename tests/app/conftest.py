import itertools

import pytest

import tests.server
from tests import parts
from tests.server import Server

_numbers = itertools.count()


@pytest.fixture(scope="session")
def cluster():
    with parts.cluster() as running:
        yield running


@pytest.fixture(scope="session", autouse=True)
def storage(request):
    if request.config.getoption("--cluster"):
        tests.server.STORAGE = request.getfixturevalue("cluster").settings


@pytest.fixture(scope="session")
def server(storage, tmp_path_factory):
    """One server with the default settings, for the tests that can share it."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running
    running.assert_no_fault()


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"model-{next(_numbers)}"
