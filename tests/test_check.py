# SPDX-License-Identifier: MIT
"""check: expressions, requirement files and presets."""
import re

import pytest
from conftest import NO_DEVX, device, unmet

PRESETS = ("nccl nccl-gin ucx-rc ucx-dc ucx-devx ucx-odp nvshmem-ibgda dpdk-mprq openmpi-ucx "
           "spdk-nvmf").split()
YES, NO, UNKNOWN = "xrc_odp", "roce", "pci_atomics"


@pytest.fixture(scope="module")
def source(rdmacaps, tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "snapshot.json"
    rdmacaps("show", "--probe", "--format", "json", "-o", path, *device("connectx7", NO_DEVX))
    return ["--from", path]


@pytest.mark.parametrize("expression, status", [
    ("xrc_odp_caps.atomic", 0), ("xrc_odp_caps.recv", 1),
    ("max_qp >= 65536", 0), ("max_qp>0x20000", 1), ("max_qp != 131072", 1), ("max_qp <= 131072", 0),
    ("fw_ver >= 28.39", 0), ("fw_ver >= 28.100", 1), ("fw_ver < 28.43.2027", 0),
    ("port.active_mtu == 4096 and not port.grh_required", 0),
    ("port.link_layer == ethernet", 1), ("port.state == active", 0),
    ("rc_odp_caps & 0x10", 0), ("xrc_odp_caps & 3 == 3", 1), ('device_name == "mlx5_*"', 0),
    (f"{YES} or {NO} and {NO}", 0), (f"({YES} or {NO}) and {NO}", 1), (f"not {NO} and {YES}", 0),
    (UNKNOWN, 3), (f"not {UNKNOWN}", 3), ("general.pg == 0", 3),
    (f"{UNKNOWN} and {YES}", 3), (f"{UNKNOWN} and {NO}", 1),
    (f"{UNKNOWN} or {YES}", 0), (f"{UNKNOWN} or {NO}", 3),
])
def test_expressions(rdmacaps, source, expression, status):
    assert rdmacaps("check", expression, *source, status=status).stdout.startswith("mlx5_0 port 1")


@pytest.mark.parametrize("expression, column", [
    ("max_qp >=", 9), ("max_qp >= lots", 10), ("odp and (roce", 13), ("odp roce", 4),
    ("odp and max_qpp > 1", 8), ("odp)", 3), ("port.state == actve", 14), ("(" * 33 + "odp", 32),
])
def test_a_malformed_expression_gets_a_caret(rdmacaps, source, expression, column):
    *_, shown, caret = rdmacaps("check", expression, *source, status=2).stderr.splitlines()
    assert caret.index("^") - shown.index(expression) == column


@pytest.mark.parametrize("expression", ["(" * 50000, "not " * 900 + "odp", "odp and " * 9000])
def test_an_expression_past_a_limit_is_refused(rdmacaps, source, expression):
    assert "limit" in rdmacaps("check", expression, *source, status=2).stderr


def test_one_run_lists_all_that_is_unmet_with_layer_and_remedy(rdmacaps):
    wanted = ["xrc_odp", "pci_atomics", "port.active_mtu == 4096"]
    options = device("connectx7", "port.active_mtu=1024", kernel="5.0")
    assert unmet(rdmacaps, *wanted, "odp", *options) == dict(
        zip(wanted, ["kernel", "firmware", "environment"]))
    text = " ".join(rdmacaps("check", *wanted, *options, status=1).stdout.split())
    assert "5.1 brings it" in text and "PCI_ATOMIC_MODE" in text


def test_all_ports_must_pass_unless_any(rdmacaps):
    options = ['device_name == "mlx5_1"', "--count", 3, *device()]
    assert "mlx5_1 port 1: met" in rdmacaps("check", *options, status=1).stdout
    assert "mlx5_[0-2] port 1: met" in rdmacaps("check", "odp", *options[1:]).stdout
    assert "1 of 3 ports pass" in rdmacaps("check", "--any", *options).stdout
    assert "mlx5_0" not in rdmacaps("check", "-d", "mlx5_1", *options).stdout


@pytest.mark.parametrize("text, status", [
    (f"{YES}\noptional {NO}\noptional {UNKNOWN}", 0),
    (f"if {NO} then {NO}", 0), (f"if {YES} then {NO}", 1),
    (f"if {UNKNOWN} then {YES}", 0), (f"if {UNKNOWN} then {NO}", 3),
    (f"{UNKNOWN}\n{NO}", 1), (f"\ufeff# a comment\r\n\r\n  {YES}\t# why\r\n", 0),
    ("include nccl\ninclude other.req", 1), (f"```text\n{YES}\n```\n", 0),
])
def test_files(rdmacaps, source, tmp_path, text, status):
    (tmp_path / "other.req").write_text(NO)
    (tmp_path / "site.req").write_text(text)
    assert rdmacaps("check", tmp_path / "site.req", *source, status=status).stderr == ""


def test_a_requirement_shows_its_place_and_reason(rdmacaps, source, tmp_path):
    (tmp_path / "site.req").write_text("odp\nroce  # the storage network is Ethernet\n")
    text = rdmacaps("check", "site.req", *source, status=1, cwd=tmp_path).stdout
    assert "site.req:2: the storage network is Ethernet" in text


@pytest.mark.parametrize("text, words", [
    ("# nothing", "holds no requirement"), ("odp\nif odp roce", "site.req:2"),
    ("include site.req", "loop"), ("include absent.req", "absent.req"),
])
def test_a_bad_file_is_refused(rdmacaps, source, tmp_path, text, words):
    (tmp_path / "site.req").write_text(text)
    assert words in rdmacaps("check", tmp_path / "site.req", *source, status=2).stderr


def test_a_mistyped_preset_gets_the_nearest(rdmacaps, source):
    assert "nccl-gin" in rdmacaps("check", "nccl-gni", *source, status=2).stderr


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_names_its_version_and_gives_its_reasons(rdmacaps, name):
    first, *rest = rdmacaps("list", "presets", name).stdout.splitlines()
    assert re.match(r"# [A-Za-z ]+ \d+\.\d+", first)
    assert all("# " in line or line.startswith("include") for line in rest)


@pytest.mark.parametrize("name", PRESETS)
def test_presets_on_a_card_that_has_it_all(rdmacaps, name):
    options = device("connectx7-roce", "host.peermem=yes", "port.gid.3=192.0.2.1")
    assert unmet(rdmacaps, name, *options) == {}


def test_a_snapshot_without_probes_cannot_tell(rdmacaps, tmp_path):
    rdmacaps("show", "--format", "json", "-o", tmp_path / "s.json", *device())
    assert "--probe" in rdmacaps("check", "nccl", "--from", tmp_path / "s.json", status=3).stdout


def test_probes_give_back_what_they_take(rdmacaps):
    """Had one kept a UAR, a small supply would not last for all these devices' worth of runs."""
    script = f"for i in $(seq 20); do {rdmacaps.path} get probe.uar_bf --probe; done"
    done = rdmacaps("run", *device("connectx7", "device.uar_pages=16"), "--", "sh", "-c", script)
    assert done.stdout == "yes\n" * 20
