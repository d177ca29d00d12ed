"""Tell a login from a special token among the `*_token` arguments. Special tokens are saved; logins must not be."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LOGIN_WORDS = frozenset(("auth", "hf", "hub", "huggingface", "access", "api", "login", "bearer"))
# Besides letters and digits, what base64, JWTs and API keys are written in. Markup such as <image> has others.
_KEY_PUNCTUATION = str.maketrans("", "", "-_.~+/=:")


def may_be_secret(value: Any) -> bool:
    return isinstance(value, str) and value.isascii() and value.strip().translate(_KEY_PUNCTUATION).isalnum()


def is_login(key: str, value: Any) -> bool:
    """True for `use_auth_token="..."` and `my_token="hf_..."`, and not for `image_token` or `api_token="<api>"`."""
    *words, last = key.lower().split("_")
    if last != "token" or not (value is None or isinstance(value, bool) or may_be_secret(value)):
        return key.lower() in ("token", "use_auth_token", "hf_token")
    return not words or words[-1] in _LOGIN_WORDS or str(value).startswith(("hf_", "api_org_"))


def take_login(token: str | bool | None, arguments: dict[str, Any]) -> str | bool | None:
    """Remove every login from the arguments, and return the one to use: `token` if that is given."""
    logins = [arguments.pop(key) for key, value in list(arguments.items()) if is_login(key, value)]
    login = next((login for login in (token, *logins) if login is not None), None)
    if not isinstance(login, str):
        return login
    # An HTTP client refuses such characters in a header, and its message quotes the header.
    if not (login.strip().isascii() and login.strip().isprintable()):
        raise ValueError("the login token holds a line break or another character that no token has")
    return login.strip()
