import re

import pytest

pytest.register_assert_rewrite("tests.server", "tests.chaos")


def pytest_addoption(parser):
    parser.addoption(
        "--cluster", action="store_true", help="Store in PostgreSQL and S3, not in a folder."
    )


def pytest_make_parametrize_id(val):
    """Without addresses, which differ among the processes that share the tests out."""
    return (
        " ".join(re.sub(r" at 0x\w+", "", repr(val)).split())[:120]
        if hasattr(val, "get_params")
        else None
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--cluster"):
        items[:] = [item for item in items if not item.get_closest_marker("once")]
