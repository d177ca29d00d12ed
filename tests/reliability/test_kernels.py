"""Each SIMD kernel agrees with the scalar one, on emulated CPUs where qemu has the instructions."""

import functools
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
CORE = HERE.parents[1] / "core"


@pytest.fixture(scope="module")
def driver_for(tmp_path_factory):
    @functools.cache
    def build(machine):
        compiler, program = f"{machine}-linux-gnu-g++", tmp_path_factory.mktemp(machine) / "driver"
        if not shutil.which(compiler):
            pytest.skip(f"needs {compiler}")
        flags = ["-std=c++20", "-O2", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-static", f"-I{CORE}"]
        subprocess.check_call([compiler, *flags, HERE / "kernel_driver.cpp", *CORE.glob("simd/*.cpp"), "-o", program])
        return program

    return build


@pytest.mark.parametrize(
    ("machine", "cpu", "kernel"),
    [("aarch64", "cortex-a53", "neon"), ("x86_64", "max", "avx2"), ("x86_64", "Nehalem", "scalar")],
)
def test_a_cpu_gets_its_kernel_and_the_scalar_results(driver_for, machine, cpu, kernel):
    if not shutil.which(f"qemu-{machine}"):
        pytest.skip(f"needs qemu-{machine}")
    result = subprocess.run([f"qemu-{machine}", "-cpu", cpu, driver_for(machine)], text=True, stdout=subprocess.PIPE)
    assert (result.returncode, result.stdout) == (0, f"{kernel}\n")


@pytest.mark.parametrize(("arguments", "kernel"), [([], "avx512"), (["narrow"], "avx2")])
def test_a_cpu_with_avx512_runs_either_kernel(driver_for, arguments, kernel):
    features = Path("/proc/cpuinfo")
    if not features.exists() or "avx512_vbmi2" not in features.read_text():
        pytest.skip("needs a CPU with AVX-512 VBMI2, which qemu lacks")
    result = subprocess.run([driver_for("x86_64"), *arguments], text=True, stdout=subprocess.PIPE)
    assert (result.returncode, result.stdout) == (0, f"{kernel}\n")
