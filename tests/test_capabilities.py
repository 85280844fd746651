# SPDX-License-Identifier: MIT
"""The five capabilities through every layer, on and off, and what each kernel leaves out."""
import pytest
from conftest import device

PCI_ATOMICS = "atomic.fetch_add_pci_atomic=3"
NO_XRC = [f"odp.xrc_odp_caps.{op}=0" for op in "send write read atomic srq_receive".split()]


def stock(rdmacaps, options):
    out = rdmacaps("run", *options, "--", rdmacaps.program("query_probe")).stdout
    pairs = (line.split(" = ") for line in out.splitlines() if not line.startswith("devx"))
    return {key: int(value, 16) for key, value in pairs}


@pytest.mark.parametrize("feature, key, mask, on, off, value", [
    ("striding_rq", "dv.striding_rq_caps.max_single_stride_log_num_of_bytes", -1,
     [], ["general.striding_rq=0"], 13),
    ("pci_atomics", "ex.pci_atomic_caps.fetch_add", -1, [PCI_ATOMICS], [], 3),
    ("xrc_odp", "ex.xrc_odp_caps", -1, [], NO_XRC, 0x3d),
    ("packet_based_credit_mode", "dv.flags", 64, [], ["general.qp_packet_based=0"], 64),
])
def test_on_and_off(rdmacaps, feature, key, mask, on, off, value):
    for settings, answer, number in ((on, "yes", value), (off, "no", 0)):
        options = device("connectx7", *settings)
        assert stock(rdmacaps, options)[key] & mask == number
        assert rdmacaps.get(feature, *options) == answer
        assert rdmacaps.get(f"library:{feature}", "--probe", *options) == answer


@pytest.mark.parametrize("kernel, ours, theirs", [
    ("4.15", 0, 0), ("4.16", 1024, 1024), ("5.6", 1024, 1024), ("5.7", 1024, 0), ("6.12", 1024, 0)])
def test_dynamic_bfregs_that_libmlx5_leaves_at_zero(rdmacaps, kernel, ours, theirs):
    options = device(kernel=kernel)
    assert rdmacaps.get("max_dynamic_bfregs", *options) == str(ours)
    assert rdmacaps.get("dynamic_bfregs", *options) == ("yes" if ours else "no")
    assert stock(rdmacaps, options)["dv.max_dynamic_bfregs"] == theirs


def test_dynamic_bfregs_need_write_combining(rdmacaps):
    assert rdmacaps.get("dynamic_bfregs", *device("connectx7", "host.write_combining=no")) == "no"


def test_the_limit_is_unknown_when_no_uar_is_left(rdmacaps):
    done = rdmacaps("get", "max_dynamic_bfregs", *device("connectx7", "device.uar_pages=0"),
                    status=3)
    assert done.stdout == "unknown\n" and "out of UARs" in done.stderr


@pytest.mark.parametrize("name, before, old, since, new", [
    ("striding_rq", "4.14", "no", "4.15", "yes"),
    ("max_dm_size", "4.16", "0", "4.17", "262144"),
    ("packet_based_credit_mode", "4.20", "no", "5.0", "yes"),
    ("pci_atomics", "4.20", "unknown", "5.0", "yes"),
    ("port.port_cap_flags2", "4.20", "unknown", "5.0", "0x432"),
    ("xrc_odp", "5.0", "no", "5.1", "yes"),
    ("rc_odp_caps.srq_recv", "5.0", "no", "5.1", "yes"),
    ("striding_rq_caps.min_single_wqe_log_num_of_strides", "5.4", "9", "5.5", "3"),
    ("dci_streams_caps.max_log_num_concurent", "5.14", "0", "5.15", "4"),
    ("device_cap_flags", "5.18", "0xe97e1c36", "5.19", "0x21361c36"),
    ("max_qp_wr", "6.12.52", "32768", "6.12.53", "8192"),
    ("max_qp_wr", "6.16", "32768", "6.18", "8192"),
])
def test_a_kernel_leaves_out_what_it_did_not_have(rdmacaps, name, before, old, since, new):
    assert rdmacaps.get(name, *device("connectx7", PCI_ATOMICS, kernel=before)) == old
    assert rdmacaps.get(name, *device("connectx7", PCI_ATOMICS, kernel=since)) == new


def test_the_driver_raises_xrc_odp_from_the_maximum_page_but_not_rc_atomics(rdmacaps):
    options = device("connectx6", "odp:max.xrc_odp_caps.atomic=1", "odp:max.rc_odp_caps.atomic=1")
    assert rdmacaps.get("xrc_odp_caps.atomic", *options) == "yes"
    assert rdmacaps.get("rc_odp_caps.atomic", *options) == "no"
    assert rdmacaps.get("odp:max.rc_odp_caps.atomic", *options) == "1"
    assert rdmacaps.get("odp.rc_odp_caps.atomic", *options) == "0"


def test_what_65_adds_agrees_with_65(rdmacaps, rdma_core_65):
    options = device("connectx8", "general.hca_cap_2=1", "general2.dp_ordering_force=1",
                     "general.dp_ordering_ooo_all_rc=1", "general.dp_ordering_ooo_all_dc=1",
                     "atomic.fetch_add_pci_atomic=2", "atomic.compare_swap_pci_atomic=2",
                     kernel="6.13")
    found = rdmacaps.json("show", "--probe", *options,
                          env={"LD_LIBRARY_PATH": str(rdma_core_65 / "lib")})["devices"][0]
    kernel, library = found["kernel"], found["library"]
    assert (kernel["ooo_recv_wrs_caps.max_rc"], kernel["max_dc_rd_atom"]) == (16384, "16")
    differing = {name for name in library if library[name] != kernel.get(name, library[name])}
    assert differing == {"atomic_cap", "max_dynamic_bfregs", "dynamic_bfregs"}
    assert found["ports"][0]["library"]["port.active_speed"] == "xdr"
