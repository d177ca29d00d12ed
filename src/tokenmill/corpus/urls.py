"""Takes fsspec's URLs apart, and keeps their logins and signatures out of all that is shown or stored."""

from __future__ import annotations

import re
from urllib.parse import unquote

# `::` chains file systems, as in `zip://a.txt::s3://bucket/a.zip`. It may also be part of a password.
_CHAIN = re.compile(r"::(?=\w+(?:://|::)|[/.~]|[^@]*$)(?![0-9a-f:]*\])")
_HOST = r"(?:localhost|[\w-]+(?:\.[\w-]+)+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:[/?]|$)"
_LOGIN = re.compile(
    rf"""(?!{_HOST}) (?:
        [^/:?]*: (?: [^@]*@ (?:[^?]*?@)?? (?={_HOST})  # `user:password@`, with any character in the password
                   | [^@]*@ (?:[^?]*@)? )              # the same before a bucket, whose name needs no dot
        | [^/?]*@                                      # `KEY@`
    )""",
    re.VERBOSE | re.IGNORECASE,
)
# These put a container's name before the `@`.
_NO_LOGIN = ("abfs", "abfss", "az", "oci", "wasb", "wasbs")


def is_url(location: str) -> bool:
    return "://" in location


def split_chain(url: str) -> tuple[str, str, str]:
    """The part of a chained URL that names the file, and the text before and after it.

    >>> split_chain("simplecache::zip://a.jsonl::https://host/a.zip")
    ('simplecache::', 'zip://a.jsonl', '::https://host/a.zip')
    """
    rest = re.sub(r"^(?:\w*cached?(?:://)?::)+", "", url)
    named = _CHAIN.split(rest)[0]
    return url[: len(url) - len(rest)], named, rest[len(named) :]


def without_secrets(location: str) -> str:
    """A path as it is, or a URL without its login and query.

    >>> without_secrets("https://user:pass/word@example.org/a.jsonl?signature=1")
    'https://example.org/a.jsonl'
    """
    return "::".join(_split_secrets(part)[0] for part in _CHAIN.split(location)) if is_url(location) else location


def describe(error: BaseException, location: str) -> str:
    """A library's message about `location`, or only the kind of error if the message would show a secret."""
    if not is_url(location):
        return str(error)
    secrets = " ".join(_split_secrets(part)[1] for part in _CHAIN.split(location))
    # Redirects and storage settings can bring in other signed URLs.
    message = re.sub(r"\w+://[^\s'\"]+", lambda url: without_secrets(url[0]), str(error))
    if not message or _words(message) & (_words(secrets) - _words(without_secrets(location))):
        message = type(error).__name__
    status = getattr(error.__cause__ or error, "status", None)
    return f"{message} (HTTP status {status})" if isinstance(status, int) else message


def _split_secrets(part: str) -> tuple[str, str]:
    """One link of a chain without its secrets, and the secrets."""
    protocol, mark, rest = part.partition("://")
    if not mark:
        return part, ""
    if rest.startswith("/") and protocol not in ("file", "local"):  # as fsspec writes the files found in a folder
        mark, rest = mark + "/", rest[1:]
    found = _LOGIN.match(rest)
    login = found[0] if found and (":" in found[0] or protocol not in _NO_LOGIN) else ""
    path = re.split("[?#]" if protocol.startswith("http") else "[?]", rest[len(login) :])[0]
    return protocol + mark + path, f"{login} {rest[len(login) + len(path) :]}"


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", unquote(text).lower()))
