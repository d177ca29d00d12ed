"""A URL's login and query reach no file, result or message."""

import http.server
import threading
import traceback

import fsspec
import pytest
from corpus_support import as_jsonl, command, content_of
from fsspec.implementations.memory import MemoryFileSystem

import tokenmill

CONTENT = as_jsonl(["ash"]) + b"bad\n"


class Vault(MemoryFileSystem):
    """Every URL is one file. Those with `fails` in them raise the URL, as many libraries do."""

    protocol = "vault"

    @classmethod
    def _strip_protocol(cls, path):
        return path.replace("?", "|")

    def info(self, path, **_):
        if "fails-early" in path:
            raise RuntimeError(f"no access for {path.partition('://')[2]}")
        return {"name": path, "size": len(CONTENT), "type": "file"}

    def open(self, path, *_, **__):
        if "fails-late" in path:
            raise PermissionError(path.replace("|", "?"))
        return fsspec.implementations.memory.MemoryFile(data=CONTENT)


fsspec.register_implementation("vault", Vault, clobber=True)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("vault://SECRET@example.org/a.jsonl", "vault://example.org/a.jsonl"),
        ("vault://SECRET:@example.org:81/a.jsonl", "vault://example.org:81/a.jsonl"),
        ("vault://me:SECRET/SECRET@bucket/a.jsonl", "vault://bucket/a.jsonl"),
        ("vault://me:12/SECRET@SECRET/SECRET@bucket/a.jsonl", "vault://bucket/a.jsonl"),
        ("vault://me:SECRET@/SECRET#@example.org/a@b.jsonl", "vault://example.org/a@b.jsonl"),
        ("vault://me:SECRET?SECRET::SECRET@[::1]:81/a.jsonl", "vault://[::1]:81/a.jsonl"),
        ("vault://me:SECRET@bucket/a.jsonl?to=me@SECRET.org&key=SECRET", "vault://bucket/a.jsonl"),
        ("vault://example.org:81/me@v1/a.jsonl?key=SECRET", "vault://example.org:81/me@v1/a.jsonl"),
        ("simplecache::vault://SECRET@example.org/a.jsonl", "simplecache::vault://example.org/a.jsonl"),
    ],
)
def test_nothing_that_is_stored_or_said_has_the_secret(url, name, toy, tmp_path):
    if not url.startswith("simplecache"):  # which would download with more of fsspec than Vault has
        packed = tokenmill.pack(toy, url, tmp_path, skip_bad=True)
        assert (len(packed), packed.manifest["inputs"][0]["name"]) == (1, name)
        assert "SECRET" not in repr(content_of(tmp_path)) + repr(tokenmill.count(toy, url, skip_bad=True))
    for failing in (url, url.replace(".jsonl", "-fails-early.jsonl"), url.replace(".jsonl", "-fails-late.jsonl")):
        with pytest.raises((OSError, ValueError)) as caught:
            tokenmill.count(toy, failing)
        assert "SECRET" not in "".join(traceback.format_exception(caught.value))


def test_a_servers_refusal_shows_no_secret(toy_folder):
    pytest.importorskip("aiohttp")

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        place = f"127.0.0.1:{server.server_port}/a.jsonl"
        try:
            errors = command("count", toy_folder, f"http://SECRET@{place}?signature=SECRET").stderr
        finally:
            server.shutdown()
    assert (f"http://{place}" in errors, "403" in errors, "SECRET" in errors) == (True, True, False)
