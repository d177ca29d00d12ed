"""Builds the core with sanitizers, makes seeds, and runs fuzz targets one after another. See docs/reliability.md."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "fuzz"
COMPILER = os.environ.get("CXX", "clang++-16")
SANITIZER_OF = dict.fromkeys(("regex", "charsmap", "gguf", "tables", "coding"), "address") | {"pool": "thread"}
FLAGS = {
    # With its assertions, the standard library checks every index into a span.
    "address": "-O1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function "
    "-fno-sanitize-coverage=trace-cmp,stack-depth -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS",
    "thread": "-O0 -fsanitize=thread",
}


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def build(sanitizer: str) -> Path:
    """Returns a folder that holds a copy of the package with an instrumented core."""
    objects, site = WORK / sanitizer / "objects", WORK / sanitizer / "site"
    settings = {
        "CMAKE_CXX_COMPILER": COMPILER,
        "CMAKE_CXX_FLAGS": f"{FLAGS[sanitizer]} -gline-tables-only -fno-omit-frame-pointer",
        "CMAKE_MAKE_PROGRAM": shutil.which("ninja"),  # the one that CMake remembers may have gone with its environment
        "CMAKE_PROJECT_INCLUDE": ROOT / "fuzz" / "quicker_build.cmake",
        "Python_EXECUTABLE": sys.executable,
        "nanobind_DIR": output_of(sys.executable, "-m", "nanobind", "--cmake_dir"),
    }
    configure = ["cmake", "-S", ROOT, "-B", objects, "-GNinja", *(f"-D{key}={settings[key]}" for key in settings)]
    # Files compile as one only while their private names differ, which nothing else asks of them.
    for as_one in ("ON", "OFF"):
        subprocess.check_call([*configure, f"-DCMAKE_UNITY_BUILD={as_one}"], stdout=subprocess.DEVNULL)
        if subprocess.call(["ninja", "-C", objects, "--quiet", f"-j{os.cpu_count()}"]) == 0:
            break
    else:
        sys.exit("The core does not compile.")
    shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(ROOT / "src", site, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    subprocess.check_call(["cmake", "--install", objects, "--prefix", site], stdout=subprocess.DEVNULL)
    return site


def environment(sanitizer: str, site: Path) -> dict[str, str]:
    """Python itself is not instrumented, so the sanitizer's runtime is loaded ahead of it."""
    if sanitizer == "address":
        import atheris

        runtime = os.path.join(atheris.path(), "asan_with_fuzzer.so")
    else:
        runtime = output_of(COMPILER, f"-print-file-name=libclang_rt.tsan-{os.uname().machine}.so")
    return os.environ | {
        # The runtime looks for the function that throws exceptions as it starts.
        "LD_PRELOAD": f"{runtime} {output_of(COMPILER, '-print-file-name=libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=32",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "TSAN_OPTIONS": "halt_on_error=1",
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": str(site),
        "OPENBLAS_NUM_THREADS": "1",
    }


def target_arguments(target: str, seeds: Path, options: argparse.Namespace) -> list[str]:
    if target == "pool":
        return [str(options.seconds), str(options.seed)]
    if options.replay:
        return [options.replay]
    return [
        str(seeds / target),
        f"-max_total_time={options.seconds}",
        f"-seed={options.seed}",
        f"-artifact_prefix={WORK}/{target}-",
        *(
            "-max_len=4096",
            "-timeout=600",
            "-rss_limit_mb=4096",
            "-verbosity=0",
            "-print_funcs=0",
            "-print_final_stats=1",
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"{', '.join(SANITIZER_OF)} (default: all)")
    parser.add_argument("--seconds", type=int, default=6, help="for each target")
    parser.add_argument("--tokenizers", type=int, default=12, help="how many random tokenizers to draw")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replay", metavar="FILE", help="run one saved input, with the same --seed and --tokenizers")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(SANITIZER_OF):
        parser.error(f"there is no target named {min(unknown)}")
    targets = options.targets or list(SANITIZER_OF)

    # The seeds come from the tests' generators.
    sys.path.append(str(ROOT / "tests" / "helpers"))
    from seeds import write_seeds

    seeds = WORK / f"seeds-{options.seed}-{options.tokenizers}"
    write_seeds(seeds, options.seed, options.tokenizers)
    sites = {sanitizer: build(sanitizer) for sanitizer in {SANITIZER_OF[target] for target in targets}}
    for target in targets:
        print(f"== {target}", flush=True)
        sanitizer = SANITIZER_OF[target]
        command = [sys.executable, str(ROOT / "fuzz" / f"fuzz_{target}.py"), *target_arguments(target, seeds, options)]
        if subprocess.call(command, env=environment(sanitizer, sites[sanitizer]) | {"FUZZ_SEEDS": str(seeds)}) != 0:
            sys.exit(f"The target {target} failed.")


if __name__ == "__main__":
    main()
