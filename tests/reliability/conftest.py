import pytest
from toy_folders import write_bpe, write_config


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    write_bpe(folder)
    return write_config(folder, tokenizer_class="GPT2Tokenizer")
