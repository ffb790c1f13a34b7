import pytest
from chat_support import byte_tokenizer


@pytest.fixture(scope="session")
def chatml(tmp_path_factory):
    return byte_tokenizer(tmp_path_factory.mktemp("chatml"))
