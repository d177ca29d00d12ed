"""Hub names and their arguments, against a small Hub that the tests serve themselves."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import huggingface_hub.constants
import pytest

from tokenmill import AutoTokenizer, LoadError

MAIN, OLD = "a" * 40, "b" * 40
TOKEN = "made-up"


def word_list(*words, prefix=""):
    vocab = "\n".join(["[UNK]", "[CLS]", "[SEP]", *words, ""])
    return {f"{prefix}tokenizer_config.json": '{"tokenizer_class": "BertTokenizer"}', f"{prefix}vocab.txt": vocab}


WORDS = json.dumps({"model": {"type": "WordLevel", "vocab": {"?": 0, "owl": 1}, "unk_token": "?"}})
REPOSITORIES = {
    "org/words": {
        MAIN: word_list("owl") | word_list("a", "b", "owl", prefix="inner/") | {"model.safetensors": "weights"},
        OLD: word_list("a", "owl"),
    },
    "org/whole": {MAIN: {"tokenizer.json": WORDS, "vocab.txt": "needless", "model.safetensors": "weights"}},
    "org/private": {MAIN: word_list("owl")},
    "org/weights": {MAIN: {"model.safetensors": "weights"}},
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.paths.append(path)
        owner, name, *rest = path.removeprefix("/api/models").strip("/").split("/")
        repository = f"{owner}/{name}"
        verb, revision, *file = rest or ["revision", "main"]
        commit = {"main": MAIN, "v1": OLD}.get(revision, revision)
        is_denied = name == "private" and self.headers["Authorization"] != f"Bearer {TOKEN}"
        if repository not in REPOSITORIES or is_denied:
            return self.answer("", 404, {"X-Error-Code": "RepoNotFound"})
        if (files := REPOSITORIES[repository].get(commit)) is None:
            return self.answer("", 404, {"X-Error-Code": "RevisionNotFound"})
        digests = {name: hashlib.sha1(text.encode()).hexdigest() for name, text in files.items()}
        if verb == "resolve":
            return self.answer(files["/".join(file)], 200, {"X-Repo-Commit": commit, "ETag": digests["/".join(file)]})
        tree = [{"type": "file", "path": name, "size": len(files[name]), "oid": digests[name]} for name in files]
        about = {"id": repository, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        return self.answer(json.dumps(tree if verb == "tree" else about), 200, {})

    do_HEAD = do_GET

    def answer(self, body, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def only(address, look_up=socket.getaddrinfo):
    """Fails the test before a request can leave for any other server."""

    def guarded(host, port, *arguments, **options):
        if (host, port) != address:
            pytest.fail(f"a request for {host}:{port}")
        return look_up(host, port, *arguments, **options)

    return guarded


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(socket, "getaddrinfo", only(server.server_address))
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", server.url)
        file_url = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", file_url)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "default"))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        huggingface_hub.close_session()  # A connection left open by another test would get past the guard.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def owl(name, token=False, **arguments):
    return AutoTokenizer.from_pretrained(name, token=token, **arguments).convert_tokens_to_ids("owl")


def downloads(hub):
    return {path.rpartition("/")[2] for path in hub.paths if "/resolve/" in path}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [({}, 3), ({"revision": "v1"}, 4), ({"revision": OLD}, 4), ({"subfolder": "inner"}, 5), ({"subfolder": ""}, 3)],
)
def test_revision_and_subfolder_choose_the_files(hub, arguments, expected):
    assert owl("org/words", **arguments) == expected
    assert downloads(hub) == {"tokenizer_config.json", "vocab.txt"}
    hub.paths.clear()
    assert owl("org/words", local_files_only=True, **arguments) == expected
    assert hub.paths == []


def test_tokenizer_json_makes_other_vocabularies_needless(hub):
    assert owl("org/whole") == 1
    assert downloads(hub) == {"tokenizer.json"}


def test_the_token_is_sent(hub):
    with pytest.raises(LoadError, match=r"^org/private: no such file or folder, and not available from the Hub"):
        owl("org/private")
    assert owl("org/private", token=TOKEN) == 3


def test_cache_dir_holds_the_files(hub, tmp_path):
    assert owl("org/words", cache_dir=tmp_path / "own") == 3
    assert not (tmp_path / "default").exists()
    with pytest.raises(LoadError, match="local_files_only"):
        owl("org/words", local_files_only=True)


@pytest.mark.parametrize("name", ["org/words", "org/whole"])
def test_a_cached_load_asks_once_and_prints_nothing(hub, name, capfd):
    owl(name)
    hub.paths.clear()
    capfd.readouterr()
    owl(name)
    assert len(hub.paths) == 1
    assert capfd.readouterr() == ("", "")
    owl(name, force_download=True)
    assert downloads(hub)


def test_the_cache_serves_when_the_hub_is_down(hub):
    owl("org/words")
    hub.shutdown()
    hub.server_close()
    assert owl("org/words") == 3


def test_offline_mode_sends_nothing(hub, tmp_path):
    owl("org/words")
    hub.paths.clear()
    program = """
from tokenmill import AutoTokenizer
print(AutoTokenizer.from_pretrained("org/words").encode("owl"))
AutoTokenizer.from_pretrained("org/whole")
"""
    variables = {"HF_HUB_OFFLINE": "1", "HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path / "default")}
    run = subprocess.run([sys.executable, "-c", program], env=os.environ | variables, capture_output=True, text=True)
    assert (run.stdout, hub.paths) == ("[1, 3, 2]\n", [])
    assert "LoadError: org/whole" in run.stderr
    assert "HF_HUB_OFFLINE" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("org/absent", {}, "Repository Not Found"),
        ("org/words", {"revision": "v9"}, "Revision Not Found"),
        ("org/words", {"subfolder": "absent"}, "no tokenizer files in absent"),
        ("org/weights", {}, "no tokenizer files"),
        ("two words", {}, "no such file or folder"),
    ],
)
def test_errors_name_the_repository_and_the_cause(hub, name, arguments, message):
    with pytest.raises(LoadError, match=f"^{name}: .*{message}"):
        owl(name, **arguments)


@pytest.mark.parametrize("name", ["./absent", "a/b/c", "~/absent"])
def test_a_missing_path_is_not_looked_up(hub, name):
    with pytest.raises(LoadError, match=r"no such file or folder$"):
        owl(name)
    assert hub.paths == []
