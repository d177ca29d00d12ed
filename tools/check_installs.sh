#!/usr/bin/env bash
# Installs the last commit in every way that docs/installing.md names, each in a new environment outside the checkout,
# and compiles the core for other platforms. For x86-64 Debian 12, with micromamba and these packages:
#   ccache qemu-user g++-aarch64-linux-gnu g++-mingw-w64-x86-64-posix clang-16 libc++-16-dev
# Arguments choose among the checks at the end of this file.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
oldest=3.10 newest=3.15

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$checkout" source
unset PYTHONPATH
export TOKENMILL_CACHE_DIR=$scratch/cache PIP_QUIET=1 PIP_NO_COMPILE=0
# With the same relative paths, the builds share the objects that do not depend on Python.
export TMPDIR=$scratch SKBUILD_BUILD_DIR=build CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$scratch

# new_environment NAME PYTHON_VERSION
new_environment() {
    [[ -d python$2 ]] || micromamba create --quiet --yes --prefix "$scratch/python$2" -c conda-forge "python=$2"
    "python$2/bin/python" -m venv "$1"
}

main_job() {
    "$1/bin/tokenmill" encode source/examples/tiny "some text"
    "$1/bin/python" source/tools/smoke_test.py source/examples
}

# beside_transformers ENVIRONMENT VERSION
beside_transformers() {
    "$1/bin/pip" install "transformers==$2"
    PIP_QUIET=0 "$1/bin/pip" check
    main_job "$1"
}

build_sdist() {
    [[ -d dist ]] && return
    new_environment builder $oldest
    builder/bin/pip install build
    builder/bin/python -m build --sdist --outdir dist source >/dev/null
}

wheel() {
    build_sdist
    builder/bin/pip wheel --no-deps --wheel-dir dist dist/*.tar.gz
    du -k dist/*
    new_environment from-wheel $oldest
    from-wheel/bin/pip install dist/*.whl
    main_job from-wheel
    # A CPU from before AVX. Left to itself, NumPy's BLAS can choose code that this one lacks.
    OPENBLAS_CORETYPE=Nehalem TOKENMILL_CACHE_DIR='' \
        qemu-x86_64 -cpu Nehalem from-wheel/bin/python source/tools/smoke_test.py source/examples | grep 'kernel scalar'
    beside_transformers from-wheel 4.57.6
}

sdist() {
    build_sdist
    new_environment from-sdist $newest
    from-sdist/bin/pip install dist/*.tar.gz
    main_job from-sdist
    beside_transformers from-sdist 5.27.1 # which needs Python 3.11
}

git_url() {
    new_environment from-git $oldest
    from-git/bin/pip install "git+file://$checkout"
    main_job from-git
}

# compile_core COMPILER FLAG...
compile_core() {
    echo "$*"
    find source/core -name '*.cpp' -not -path '*/python/*' -print0 |
        xargs -0 -n 1 -P "$(nproc)" "$1" -std=c++20 -Isource/core -Wall -Wextra -Werror "${@:2}"
}

platforms() {
    compile_core aarch64-linux-gnu-g++ -c -o /dev/null
    # The compiler and library of Xcode 15.
    compile_core clang++-16 -stdlib=libc++ -fsyntax-only -Wno-bitwise-instead-of-logical
    # Windows' headers and its 32-bit long.
    compile_core x86_64-w64-mingw32-g++-posix -fsyntax-only
}

(($#)) || set -- wheel sdist git_url platforms
for check; do
    printf '\n== %s\n' "$check"
    "$check"
done
