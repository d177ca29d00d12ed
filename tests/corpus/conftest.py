import pytest
from chat_support import write_chat_tokenizer
from corpus_support import write_tokenizer

import tokenmill


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    return write_tokenizer(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def toy(toy_folder):
    return tokenmill.AutoTokenizer.from_pretrained(toy_folder)


@pytest.fixture
def set_threads():
    before = tokenmill.get_num_threads()
    yield tokenmill.set_num_threads
    tokenmill.set_num_threads(before)


@pytest.fixture
def set_batch_bytes(monkeypatch):
    """Makes small files take many batches."""
    from tokenmill.corpus import columns, delimited, json_lists, lines, text_files

    def set_to(size):
        for module in (columns, delimited, json_lists, lines, text_files):
            monkeypatch.setattr(module, "BATCH_BYTES", size)

    return set_to


@pytest.fixture(scope="session")
def chatty_folder(tmp_path_factory):
    return write_chat_tokenizer(tmp_path_factory.mktemp("chatty"))


@pytest.fixture(scope="session")
def chatty(chatty_folder):
    return tokenmill.AutoTokenizer.from_pretrained(chatty_folder)
