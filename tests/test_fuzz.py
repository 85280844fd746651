# SPDX-License-Identifier: MIT
"""The fuzz targets, briefly and seeded; the inputs that once failed; and ThreadSanitizer."""
import subprocess

import pytest
from conftest import ROOT, Tool, shell

pytestmark = pytest.mark.builds

RUNS = {"paste": 2000, "snapshot": 3000, "profile": 2000, "requirement": 5000, "firmware": 10000,
        "uverbs": 10000, "rdma_cm": 5000, "wqe": 8000}


@pytest.fixture(scope="module")
def fuzz():
    shell("make", "build-fuzz", cwd=ROOT)
    return ROOT / "tools/fuzz"


@pytest.mark.parametrize("target", RUNS)
def test_briefly(fuzz, target, tmp_path):
    shell(fuzz, target, "-seed=1", f"-runs={RUNS[target]}",
          env={"CORPUS": str(tmp_path), "CASES": str(tmp_path / "cases")})
    assert len(list((tmp_path / target).iterdir())) > 50


@pytest.mark.parametrize("case", sorted(str(path.relative_to(ROOT / "fuzz/cases"))
                                        for path in ROOT.glob("fuzz/cases/*/*")))
def test_case(fuzz, case):
    done = subprocess.run([fuzz, case.split("/")[0], ROOT / "fuzz/cases" / case], text=True,
                          errors="replace", capture_output=True)
    assert done.returncode == 0 and "Executed" in done.stderr, done.stderr


@pytest.mark.parametrize("build, case", [
    ("build-threads", "on_infiniband"), ("build-threads", "on_roce_with_pci_atomics"),
    ("build-threads", "through_the_helpers"), ("build", "on_infiniband")])
def test_the_stress_test_under_threadsanitizer(build, case):
    """With the plain build, it stands for a user's own program."""
    shell("make", "build-threads", cwd=ROOT)
    # gcc 12's runtime cannot cope with the widest randomization of addresses.
    tool = Tool(ROOT / build, ["setarch", "--addr-no-randomize"])
    done = tool.case(ROOT / "build-threads/tests/stress", case,
                     env={"TSAN_OPTIONS": "halt_on_error=1"})
    assert done.stdout.endswith("passed\n") and "ThreadSanitizer" not in done.stderr, done.stderr
