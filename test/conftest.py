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
