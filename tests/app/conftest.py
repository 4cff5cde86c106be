import itertools

import pytest

pytest.register_assert_rewrite("tests.server", "tests.chaos")

from tests.server import Server  # noqa: E402

_numbers = itertools.count()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with the default settings, for the tests that can share it."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running
    running.assert_no_fault()


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"model-{next(_numbers)}"
