"""Settings for the whole test run."""

import os

import pytest
from differential import FULL
from hypothesis import HealthCheck, settings

# The reference panics on some random inputs, and a backtrace for each is slow.
os.environ["RUST_BACKTRACE"] = "0"
os.environ["TOKENIZERS_PARALLELISM"] = "false"

settings.register_profile(
    "tokenmill", derandomize=not FULL, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("tokenmill")


@pytest.fixture(scope="session", autouse=True)
def compiled_cache(tmp_path_factory):
    """Every run starts with an empty compiled cache, and leaves the user's alone."""
    folder = tmp_path_factory.mktemp("compiled-cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENMILL_CACHE_DIR", str(folder))
        yield folder
