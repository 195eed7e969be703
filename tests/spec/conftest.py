import pytest

from support.spec_files import file_server


@pytest.fixture
def server():
    with file_server() as running:
        yield running


@pytest.fixture
def other_server():
    with file_server() as running:
        yield running
