import signal

import pytest
from support.domain import Domain

# A background job or nohup ignores these, and the programs that the tests signal would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def ros(tmp_path):
    domain = Domain(tmp_path)
    yield domain
    domain.close()


def pytest_addoption(parser):
    parser.addoption("--attempts", type=int, default=1, help="how often to run each test that is marked `race`")


@pytest.fixture(autouse=True)
def attempt():
    """Numbers the runs of a test that is marked `race`."""


def pytest_generate_tests(metafunc):
    attempts = metafunc.config.getoption("attempts")
    if attempts > 1 and metafunc.definition.get_closest_marker("race"):
        metafunc.parametrize("attempt", range(attempts))
