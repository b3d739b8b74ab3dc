import pytest

from providers.strict import Strict


@pytest.fixture
def server():
    with Strict().start() as running:
        yield running
        running.shutdown()
