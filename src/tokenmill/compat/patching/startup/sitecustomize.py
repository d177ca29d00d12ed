"""Python imports this as it starts, because `tokenmill run` puts its folder first on PYTHONPATH.

Any Python that the command starts gets here, so the file keeps to what all versions can read.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

_HERE = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]

try:
    if find_spec("tokenmill"):
        import_module("tokenmill.compat.patching.switch").patch_if_asked()
    elif any(map(find_spec, ("transformers", "tiktoken", "tokenizers"))):
        print("tokenmill: " + sys.executable + " runs unpatched: tokenmill is not installed there", file=sys.stderr)
finally:
    # This file hides the user's own of the same name.
    _this = sys.modules.pop(__name__)
    try:
        if find_spec(__name__):
            import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, _this)
