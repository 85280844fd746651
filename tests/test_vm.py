# SPDX-License-Identifier: MIT
"""`vm` without a kernel: its QEMU arguments, and a guest that gets things wrong."""
import re

import pytest
from conftest import PYTHON, ROOT


def fake(rdmacaps, scenario):
    return rdmacaps("vm", "--", PYTHON, ROOT / "tests/fake_qemu.py", scenario)


@pytest.mark.parametrize("given, size", [
    (["-m", "1024"], "1024M"), (["-m", "2G"], "2G"), (["--m", "size=3g"], "3g"), ([], "512M")])
def test_it_adds_the_machine_memory_and_device(rdmacaps, given, size):
    out = rdmacaps("vm", "--", "echo", "-nographic", *given).stdout
    assert out.startswith("-nographic ") and "-machine microvm,pcie=on" in out
    assert f"size={size},share=on" in out and "-device x-pci-proxy-dev" in out


def test_it_tells_an_emulated_kernel_the_clocks_rate(rdmacaps):
    out = rdmacaps("vm", "--", "echo", "-kernel", "k", "-append", "-m quiet -- x").stdout
    assert re.search(r"-append tsc_early_khz=\d{6,7} -m quiet -- x -machine", out)
    assert "tsc" not in rdmacaps("vm", "--", "echo", "-enable-kvm", "-kernel", "k").stdout


@pytest.mark.parametrize("given", [
    ["-M", "q35"], ["-machine", "accel=tcg,type=pc"], ["-machine", "microvm,pcie=off"],
    ["-machine", "memory-backend=x"], ["-numa", "node"], ["-mem-path", "/x"], ["-daemonize"],
    ["-qtest", "stdio"], ["-m", "1G,slots=2,maxmem=4G"], ["-m", "lots"]], ids=" ".join)
def test_conflicting_arguments_are_named(rdmacaps, given):
    done = rdmacaps("vm", "--", "echo", *given, status=2)
    assert done.stderr.startswith(f"rdmacaps: {given[0]} ") and done.stdout == ""


def test_it_refuses_kernel_and_count_and_returns_qemus_status(rdmacaps, tmp_path):
    assert "own kernel" in rdmacaps("vm", "--kernel", "6.1", "--", "true", status=2).stderr
    rdmacaps("vm", "--count", "2", "--", "true", status=2)
    rdmacaps("vm", "--", "sh", "-c", "exit 9", status=9, env={"TMPDIR": str(tmp_path)})
    rdmacaps("vm", "--", "no-such-qemu", status=127)
    assert not list(tmp_path.iterdir())


def test_it_says_what_it_masked(rdmacaps):
    done = rdmacaps("vm", "--set", "general.ib_virt=0", "--", "true")
    assert re.search(r"masked general.eswitch_manager=0 .*: the e-switch", done.stderr)
    assert "masked general.ib_virt=1" in done.stderr


def test_a_guests_mistakes_are_refused_and_logged(rdmacaps):
    done = fake(rdmacaps, "mistakes")
    assert done.stdout.splitlines() == [
        "identity 0x102115b3", "past config space 0", "unknown 0 2", "long input 7",
        "long output 8",
        "input outside 4", "output outside 5", "still there 0 0"]
    assert "not modelled: firmware command 0x7777" in done.stderr
    assert "outside its memory" in done.stderr


def test_random_commands_and_doorbells_neither_crash_nor_hang_it(rdmacaps):
    assert fake(rdmacaps, "noise").stdout == "still there 0 0\n"


def test_an_unknown_protocol_is_reported(rdmacaps):
    done = fake(rdmacaps, "nonsense")
    assert done.stdout == "closed b''\n" and "proxy protocol" in done.stderr
