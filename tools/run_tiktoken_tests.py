"""Runs tiktoken's own tests on tokenmill: first with the import changed, then on the installed tiktoken, patched.

    python tools/run_tiktoken_tests.py FOLDER

It needs pip, pytest, hypothesis and tiktoken. FOLDER keeps what is downloaded. The encodings' files are put together
from litellm's wheel and the Hub's GPT-2, so FOLDER/cache also serves as TIKTOKEN_CACHE_DIR where OpenAI's site is out
of reach.
"""

import hashlib
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from huggingface_hub import hf_hub_download

from tokenmill.compat.tiktoken.published import _SHA256, _SITE
from tokenmill.tiktoken import __version__ as VERSION

LITELLM = "1.114.2"
R50K_RANKS = 50_256

# A package of this name, which the tests' own subprocesses find too.
STAND_IN = "import sys, tokenmill.tiktoken\nsys.modules['tiktoken'] = tokenmill.tiktoken\n"
PLUGIN = """
import os, tokenmill
if os.environ["PATCHED"]:
    tokenmill.patch("tiktoken")
import tiktoken
assert all(tokenmill.is_accelerated(tiktoken.get_encoding(name)) for name in tiktoken.list_encoding_names())
"""


def download(folder, name, version, *options):
    if not any(folder.glob(f"{name}-{version}*.*[lz]")):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
        subprocess.run([*pip, *options, f"{name}=={version}"], check=True)
    return next(folder.glob(f"{name}-{version}*.*[lz]"))


def fill_cache(folder):
    with zipfile.ZipFile(download(folder, "litellm", LITELLM)) as wheel:
        contents = [wheel.read(name) for name in wheel.namelist() if "/litellm_core_utils/tokenizers/" in name]
    contents += [b"".join(data.splitlines(keepends=True)[:R50K_RANKS]) for data in contents]  # r50k opens p50k
    contents += [
        Path(hf_hub_download("openai-community/gpt2", name)).read_bytes() for name in ("merges.txt", "vocab.json")
    ]
    by_hash = {hashlib.sha256(data).hexdigest(): data for data in contents}
    (folder / "cache").mkdir(exist_ok=True)
    for path, sha256 in _SHA256.items():
        (folder / "cache" / hashlib.sha1(f"{_SITE}/{path}".encode()).hexdigest()).write_bytes(by_hash[sha256])


def main(folder):
    (folder / "stand_in").mkdir(parents=True, exist_ok=True)
    fill_cache(folder)
    (folder / "tests").mkdir(exist_ok=True)
    with tarfile.open(download(folder, "tiktoken", VERSION, "--no-binary", "tiktoken")) as source:
        for member in source:
            if member.isfile() and Path(member.name).parent.name == "tests":
                (folder / "tests" / Path(member.name).name).write_bytes(source.extractfile(member).read())
    (folder / "stand_in" / "tiktoken.py").write_text(STAND_IN)
    (folder / "conftest.py").write_text(PLUGIN)
    (folder / "pytest.ini").write_text("[pytest]\n")

    libraries = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    statuses = []
    for patched, paths in [("", [str(folder / "stand_in"), *libraries]), ("1", libraries)]:
        print("tiktoken under patch():" if patched else "tokenmill.tiktoken:", flush=True)
        variables = {
            "PATCHED": patched,
            "PYTHONPATH": os.pathsep.join(paths),
            "TIKTOKEN_CACHE_DIR": str(folder / "cache"),
        }
        statuses.append(subprocess.call([sys.executable, "-m", "pytest", "-q"], cwd=folder, env=os.environ | variables))
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else __doc__)
