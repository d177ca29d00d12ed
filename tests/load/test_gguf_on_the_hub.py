"""Of a GGUF file on the Hub, only the metadata is fetched and kept."""

import huggingface_hub
import mock_hub
import pytest
from format_files import byte_level_keys, gguf_bytes

from tokenmill import AutoTokenizer, LoadError


class Binary(str):
    """The mock serves texts. This one stands for any bytes."""

    def encode(self):
        return super().encode("latin-1")


def model(word, weights=1000):
    return Binary((gguf_bytes(byte_level_keys(control=[word])) + bytes(weights)).decode("latin-1"))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    for hub in mock_hub.serve(monkeypatch, tmp_path):
        monkeypatch.setattr(hub, "handle_error", lambda *_: None)  # The client hangs up on it.
        hub.commit("org/model", {"a.gguf": model("<a>"), "q4/b.gguf": model("<b>"), "cut.gguf": Binary(model("")[:99])})
        yield hub


def word(name="org/model", **arguments):
    return AutoTokenizer.from_pretrained(name, token=False, **arguments).convert_ids_to_tokens(259)


def test_three_ways_to_name_a_file(hub):
    assert word(gguf_file="a.gguf") == "<a>"
    assert word(gguf_file="b.gguf", subfolder="q4") == word("org/model/q4/b.gguf") == "<b>"
    assert sum("/resolve/" in path for path in hub.paths) == 2


def test_the_weights_are_not_fetched(hub, tmp_path, monkeypatch):
    hub.commit("org/large", {"a.gguf": model("<a>", weights=30 << 20)})
    sent, answer = [], mock_hub.Handler.answer

    def answer_and_count(handler, body, *rest):
        answer(handler, body, *rest)
        sent.append(len(body))

    monkeypatch.setattr(mock_hub.Handler, "answer", answer_and_count)
    assert word("org/large/a.gguf") == "<a>"
    assert max(sent) < 1 << 20
    assert sum(path.stat().st_size for path in (tmp_path / "default").rglob("*") if path.is_file()) < 10_000
    assert huggingface_hub.scan_cache_dir(tmp_path / "default").warnings == []
    assert huggingface_hub.try_to_load_from_cache("org/large", "a.gguf", cache_dir=tmp_path / "default") is None


def test_the_cache_serves_when_the_hub_does_not_and_gives_way_to_a_new_commit(hub):
    with pytest.raises(LoadError, match="local_files_only is set"):
        word(gguf_file="a.gguf", local_files_only=True)
    first = hub.refs["org/model"]["main"]
    assert word(gguf_file="a.gguf") == "<a>"
    hub.commit("org/model", {"a.gguf": model("<new>")})
    hub.faults["/"] = 401
    assert word(gguf_file="a.gguf") == word(gguf_file="a.gguf", local_files_only=True) == "<a>"
    with pytest.raises(LoadError, match="not available from the Hub"):
        word(gguf_file="a.gguf", force_download=True)
    hub.faults.clear()
    assert (word(gguf_file="a.gguf"), word(gguf_file="a.gguf", revision=first)) == ("<new>", "<a>")


def test_a_file_that_another_program_downloaded_is_used(hub):
    huggingface_hub.hf_hub_download("org/model", "a.gguf", token=False)
    hub.paths.clear()
    assert word(gguf_file="a.gguf", local_files_only=True) == word(gguf_file="a.gguf") == "<a>"
    assert hub.downloads() == set()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("org/model", r"only GGUF files are here: 'a\.gguf', 'cut\.gguf', 'q4/b\.gguf'"),
        ("org/model/c.gguf", r"c\.gguf: the repository has no such file.*'a\.gguf'"),
        ("org/model/cut.gguf", r"org/model/cut\.gguf: .*cut short"),
        ("org/other/a.gguf", "not available from the Hub"),
    ],
)
def test_errors(hub, name, message):
    with pytest.raises(LoadError, match=message):
        word(name)
