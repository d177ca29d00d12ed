"""What `patch` replaces in transformers: the last step of `from_pretrained`, which all its classes inherit."""

from __future__ import annotations

import sys
from functools import wraps

from tokenmill.lazy import lazy_modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType
    from typing import Any

    from tokenmill.compat.patching import transformers_loading
else:  # it imports more of transformers, which is itself being imported when this module is
    (transformers_loading,) = lazy_modules("tokenmill.compat.patching", "transformers_loading")


def replacements(module: ModuleType, follow: str) -> Iterator[tuple[object, str, object]]:
    build = module.PreTrainedTokenizerBase._from_pretrained.__func__

    @wraps(build)
    def from_files(cls: type, files: dict[str, str | None], name: str, *arguments: Any, **options: Any) -> Any:
        paths = list(filter(None, files.values()))  # `build` empties the dict
        transformers_loading.before_loading()
        tokenizer = build(cls, files, name, *arguments, **options)
        if sys._getframe(1).f_code is not build.__code__:  # transformers 4 loads a slow tokenizer only to convert it
            transformers_loading.accelerate(tokenizer, name, paths, options, follow)
        return tokenizer

    yield module.PreTrainedTokenizerBase, "_from_pretrained", classmethod(from_files)
