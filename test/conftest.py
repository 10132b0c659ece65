import pytest
from support.domain import Domain


@pytest.fixture
def ros(tmp_path):
    domain = Domain(tmp_path)
    yield domain
    domain.close()
