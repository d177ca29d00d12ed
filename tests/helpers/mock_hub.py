"""A small Hub on the loopback interface, which serves files, takes commits, and fails on request."""

import base64
import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import huggingface_hub.constants
import huggingface_hub.file_download
import pytest

TOKEN = "hf_madeUpLogin"
NO_ANSWER, DISCONNECT = "no answer", "disconnect"


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits = {}  # the texts of a commit's files
        self.refs = {}  # by repository, then by branch
        self.faults = {}  # a status, NO_ANSWER or DISCONNECT for each path that contains the key
        self.paths, self.logins, self.messages = [], set(), []
        self.closing = threading.Event()

    def commit(self, repository, files, branch="main"):
        commit = hashlib.sha1(repr((len(self.commits), files)).encode()).hexdigest()
        self.commits[commit] = dict(files)
        self.refs.setdefault(repository, {})[branch] = commit
        return commit

    def files(self, repository, branch="main"):
        return self.commits[self.refs[repository][branch]]

    def downloads(self):
        return {path.rpartition("/")[2] for path in self.paths if "/resolve/" in path}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        hub.paths.append(path)
        hub.logins.add(self.headers["Authorization"])
        if fault := next((fault for part, fault in hub.faults.items() if part in path), None):
            if fault == NO_ANSWER:
                hub.closing.wait()
            return None if fault in (NO_ANSWER, DISCONNECT) else self.answer({"error": "on request"}, fault)
        if path == "/api/repos/create":
            repository = "{}/{name}".format(json.loads(body)["organization"] or "me", **json.loads(body))
            if repository not in hub.refs:
                hub.commit(repository, {})
            return self.answer({"url": f"{hub.url}/{repository}"})

        owner, name, *rest = map(unquote, [*path.removeprefix("/api/models").strip("/").split("/"), ""])
        repository = f"{owner}/{name}"
        if repository not in hub.refs or (name == "private" and self.headers["Authorization"] != f"Bearer {TOKEN}"):
            return self.answer({}, 404, {"X-Error-Code": "RepoNotFound"})
        verb, revision, *file = rest[:-1] if len(rest) > 2 else ["revision", "main"]
        if verb == "branch":
            hub.refs[repository].setdefault(revision, hub.refs[repository]["main"])
            return self.answer({})
        if (commit := hub.refs[repository].get(revision, revision)) not in hub.commits:
            return self.answer({}, 404, {"X-Error-Code": "RevisionNotFound"})
        if self.command == "POST":
            return self.receive(verb, repository, revision, body)
        return self.send(verb, repository, commit, "/".join(file))

    do_HEAD = do_POST = do_GET

    def send(self, verb, repository, commit, path):
        files = self.server.commits[commit]
        digests = {name: hashlib.sha1(text.encode()).hexdigest() for name, text in files.items()}
        if verb == "resolve" and path in files:
            return self.answer(files[path], 200, {"X-Repo-Commit": commit, "ETag": digests[path]})
        if verb == "revision":
            return self.answer({"id": repository, "sha": commit, "siblings": [{"rfilename": name} for name in files]})
        below = [name for name in files if not path or name.startswith(f"{path}/")]
        if verb == "tree" and below:
            return self.answer([{"type": "file", "path": name, "size": 1, "oid": digests[name]} for name in below])
        return self.answer({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})

    def receive(self, verb, repository, branch, body):
        if verb == "preupload":
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return self.answer({"files": [{"path": file["path"], **mode} for file in json.loads(body)["files"]]})
        files = dict(self.server.files(repository, branch))
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"]).decode()
            elif line["key"] == "deletedFile":
                del files[line["value"]["path"]]
            else:
                self.server.messages.append(line["value"]["summary"])
        commit = self.server.commit(repository, files, "refs/pr/1" if "create_pr=1" in self.path else branch)
        address = f"{self.server.url}/{repository}"
        about = {"commitUrl": f"{address}/commit/{commit}", "commitOid": commit}
        return self.answer(about | {"pullRequestUrl": f"{address}/discussions/1"})

    def answer(self, body, status=200, headers=()):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def only(address, look_up=socket.getaddrinfo):
    """Fails the test before a request can leave for any other server."""

    def guarded(host, port, *arguments, **options):
        if (host, port) != address:
            pytest.fail(f"a request for {host}:{port}")
        return look_up(host, port, *arguments, **options)

    return guarded


def serve(monkeypatch, tmp_path):
    """The body of a fixture. huggingface_hub talks to this Hub alone, with an empty cache and no stored login."""
    with MockHub() as hub:
        monkeypatch.setattr(socket, "getaddrinfo", only(hub.server_address))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        for name, value in {
            "ENDPOINT": hub.url,
            "HF_HUB_CACHE": str(tmp_path / "default"),
            "HF_TOKEN_PATH": str(tmp_path / "no-login"),
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        file_url = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        for module in (huggingface_hub.constants, huggingface_hub.file_download):  # Old versions keep a copy.
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", file_url, raising=False)
        # A connection left open by another test would get past the guard. Before 1.0, a new backend closes it.
        (getattr(huggingface_hub, "close_session", None) or huggingface_hub.configure_http_backend)()
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.closing.set()
        hub.shutdown()
