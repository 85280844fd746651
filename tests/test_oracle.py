# SPDX-License-Identifier: MIT
"""The recordings in tests/oracle: what Linux's real driver answered for random profiles."""
import pytest
from conftest import ROOT, device

CASES = sorted((ROOT / "tests/oracle").glob("*.linux-*.txt"))
by_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)

DV_FLAGS = {"cqe_v1": 1, "mpw_allowed": 4, "enhanced_mpw": 8, "cqe_128b_comp": 16,
            "cqe_128b_pad": 32, "packet_based_credit_mode": 64, "real_time_ts": 128}


def options(case):
    name, kernel = case.stem.split(".linux-")
    return device(case.with_name(name + ".profile"), kernel=kernel)


def test_all_recordings_are_there():
    assert len(CASES) == 24


@by_case
def test_stock_rdma_core_reproduces_it(rdmacaps, case):
    done = rdmacaps("run", *options(case), "--", rdmacaps.program("query_probe"))
    assert (done.stdout, done.stderr) == (case.read_text(), "")


@by_case
def test_our_client_agrees(rdmacaps, case):
    found = rdmacaps.json("show", *options(case))["devices"][0]
    ours = found["kernel"]
    recorded = dict(line.split(" = ") for line in case.read_text().splitlines())
    devx = recorded["devx.general.max"] != "error 93"
    assert ours["devx"] == devx
    for key, text in recorded.items():
        group, name = key.replace("odp_caps.per_transport_caps.", "").split(".", 1)
        if group == "devx":
            page, mode = name.split(".")
            assert ("firmware" in found) == devx
            assert not devx or (found["firmware"][page][mode] or "00") == text
        elif key == "dv.flags":
            assert sum(bit for flag, bit in DV_FLAGS.items() if ours[flag]) == int(text, 16)
        elif name == "max_dynamic_bfregs":
            assert (ours[name], text) == (1024, "0x0")
        elif name == "atomic_cap":
            assert ours[name] == ["none", "hca"][int(text, 16)]
        elif not devx and name.startswith(("pci_atomic_caps", "dc_odp_caps")):
            assert ours[name] is None and "DEVX" in found["reasons"][name]
        elif name != "comp_mask":
            assert int(str(ours[name]), 0) == int(text, 16), name


def test_sysfs_is_as_the_real_driver_makes_it(rdmacaps):
    identity = ["device.board_id=TEST000000001", "device.node_desc=test mlx5", "port.lid=1",
                "device.node_guid=0002:c903:00c0:ffee"]
    expected = (ROOT / "tests/oracle/sysfs.txt").read_text()
    files = dict.fromkeys(line.split(":")[0] for line in expected.splitlines())
    done = rdmacaps("run", *device(ROOT / "tests/oracle/ib-01.profile", *identity), "--", "sh",
                    "-c",
                    'cd /sys/class/infiniband/mlx5_0 && grep "" ' + " ".join(files))
    assert done.stdout == expected
