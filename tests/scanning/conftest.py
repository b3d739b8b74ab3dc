import pytest

from providers.strict import Strict
from scanning.transcripts import careful_judge


@pytest.fixture
def server():
    with Strict().start() as running:
        running.script = careful_judge
        yield running
        running.shutdown()
