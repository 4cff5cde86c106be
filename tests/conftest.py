import re

import pytest

pytest.register_assert_rewrite("tests.server", "tests.chaos")


def pytest_addoption(parser):
    parser.addoption(
        "--cluster", action="store_true", help="Store in PostgreSQL and S3, not in a folder."
    )


def pytest_make_parametrize_id(val):
    return " ".join(repr(val).split())[:120] if hasattr(val, "get_params") else None


def pytest_collection_modifyitems(config, items):
    for item in items:  # the processes that share the tests out must agree on their names
        item._nodeid = re.sub(r"0x[0-9a-f]*", "", item.nodeid)
    if config.getoption("--cluster"):
        items[:] = [item for item in items if not item.get_closest_marker("once")]
