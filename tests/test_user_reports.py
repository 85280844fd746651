# SPDX-License-Identifier: MIT
"""Situations from public bug reports, rebuilt. Each test names its threads on GitHub.

Those that take a real kernel are in test_doctor.py: no libibverbs (sgl-project/sglang#1427), no
provider (NVIDIA/caffe#590), missing nodes and modules (Mellanox/k8s-rdma-shared-dev-plugin#23 and
#192) and a low memlock limit (NVIDIA/nccl-tests#206).
"""
import pytest
from conftest import NO_DEVX, device, doctor, explain, problems, unmet

GIN = ("host.peermem=yes", "port.gid.3=192.0.2.1")


def blamed(rdmacaps, name, *options, **more):
    answer = explain(rdmacaps, name, *options, **more)
    return answer["state"], *answer["limited_by"]


def remedy(rdmacaps, name, *options):
    return str(explain(rdmacaps, name, *options)["causes"])


def test_devx_opens_but_has_no_event_channel(rdmacaps):
    """openucx/ucx#7229 and #4556."""
    options = device(kernel="5.2")
    assert blamed(rdmacaps, "devx", *options) == ("supported",)
    assert unmet(rdmacaps, "ucx-devx", *options) == {"probe.devx_event_channel": "kernel"}


def test_an_active_port_that_the_provider_rejects(rdmacaps):
    """openucx/ucx#6442, k8snetworkplumbingwg/sriov-cni#348 and SoftRoCE/rxe-dev#74."""
    options = device("connectx7", "driver.abi_version=6")
    assert rdmacaps.get("port.state", *options) == "active"
    assert "version 6" in problems(doctor(rdmacaps, *options))["abi_mismatch"]
    assert unmet(rdmacaps, "nccl", *options) == {"probe.opens": "library"}


def test_missing_mlx5_symbols_are_a_false_lead(rdmacaps):
    """deepseek-ai/DeepEP#628 and vllm-project/vllm#42750, with Debian's rdma-core 44."""
    answer = rdmacaps.json("check", "nccl-gin", *device("connectx7-roce", *GIN))
    line, = (s for s in answer["ports"][0]["shortfalls"] if "libmlx5_abi" in s["requirement"])
    assert line["optional"] and "harmless" in line["reason"]


def test_three_unlisted_requirements_come_in_one_run(rdmacaps):
    """aws/aws-ofi-nccl#1369."""
    found = unmet(rdmacaps, "probe.libibverbs_abi >= 1.99", "probe.dmabuf", "probe.peermem",
                  *device(kernel="5.10"))
    assert list(found.values()) == ["library", "kernel", "environment"]


def test_the_card_runs_out_of_uars(rdmacaps):
    """openucx/ucx#6049 and #9986."""
    found = problems(doctor(rdmacaps, *device("connectx7", "device.uar_pages=0")))
    assert "PF_LOG_BAR_SIZE" in found["out_of_uars"]


def test_without_write_combining_only_blueflame_uars_are_refused(rdmacaps):
    """openucx/ucx#6223 and #10541."""
    options = device("connectx7", "host.write_combining=no")
    assert blamed(rdmacaps, "probe.uar_bf", *options) == ("unsupported", "environment")
    assert blamed(rdmacaps, "probe.uar_nc", *options) == ("supported",)


def test_a_dedicated_uar_takes_a_newer_library(rdmacaps, rdma_core_65):
    """ROCm/rocm-systems#4642, with Debian's rdma-core 44."""
    name, newer = "probe.uar_nc_dedicated", {"LD_LIBRARY_PATH": str(rdma_core_65 / "lib")}
    assert blamed(rdmacaps, name, *device()) == ("unsupported", "library")
    assert "rdma-core 45" in remedy(rdmacaps, name, *device())
    assert blamed(rdmacaps, name, *device(), env=newer) == ("supported",)


def test_odp_atomics_are_only_in_the_maximum_page(rdmacaps):
    """linux-rdma/rdma-core#1229."""
    answer = explain(rdmacaps, "rc_odp_caps.atomic",
                     *device("connectx6", "odp:max.rc_odp_caps.atomic=1"))
    assert list(answer["values"].values()) == [True, False, False, False]
    assert answer["limited_by"] == ["kernel"]


@pytest.mark.parametrize("name, kernel, since", [
    ("xrc_odp", "5.0", "5.1"),  # linux-rdma/rdma-core#474
    ("packet_based_credit_mode", "4.19", "5.0"),  # linux-rdma/rdma-core#438
    ("probe.dmabuf", "5.10", "5.12"),  # NVIDIA/nccl#778, perplexityai/pplx-garden#3
])
def test_the_kernel_is_too_old(rdmacaps, name, kernel, since):
    assert blamed(rdmacaps, name, *device(kernel=kernel)) == ("unsupported", "kernel")
    assert f"Linux {since}" in remedy(rdmacaps, name, *device(kernel=kernel))
    assert blamed(rdmacaps, name, *device(kernel=since)) == ("supported",)


@pytest.mark.parametrize("name", ["dc_odp_caps", "pci_atomics"])
def test_without_devx_it_is_unknown_and_not_absent(rdmacaps, name):
    """linux-rdma/rdma-core#570 and openucx/ucx#4846."""
    assert blamed(rdmacaps, name, *device("connectx7", NO_DEVX)) == ("unknown",)


def test_the_older_fault_scheme_does_not_go_with_devx(rdmacaps):
    """openucx/ucx#11010."""
    text = rdmacaps("check", "ucx-odp", *device()).stdout
    assert "odp.mem_page_fault is 0" in text and "UCX_IB_MLX5_DEVX_OBJECTS" in text


def test_atomics_answer_in_network_byte_order(rdmacaps):
    """open-mpi/ompi#1077."""
    answer = explain(rdmacaps, "atomic_cap",
                     *device("connectx5", "atomic.supported_atomic_req_8B_endianness_mode_1=0",
                             "atomic.atomic_req_8B_endianness_mode=0"))
    assert answer["limited_by"] == ["firmware"] and "endianness" in answer["verdict"]


def test_dc_and_tag_matching_on_roce(rdmacaps):
    """openucx/ucx#6186 and #5209."""
    assert unmet(rdmacaps, "ucx-dc", *device("connectx5")) == {}
    assert unmet(rdmacaps, "ucx-dc", *device("connectx5", "general.dct=0")) == {"dc": "firmware"}
    assert blamed(rdmacaps, "tag_matching", *device("connectx5", "general.tag_matching=0")) == (
        "unsupported", "firmware")


def test_stride_numbers_below_the_range(rdmacaps):
    """Mellanox/libxlio#88, and DPDK's commit 34776af6 on the least size of a work request."""
    wanted = "striding_rq_caps.min_single_wqe_log_num_of_strides <= 5"
    options = device("connectx7-roce", "general.ext_stride_num_range=0", "general.hca_cap_2=1",
                     "general2.log_min_stride_wqe_sz=18")
    assert unmet(rdmacaps, wanted, *options) == {wanted: "firmware"}
    assert "log_min_stride_wqe_sz is 18" in rdmacaps("check", "dpdk-mprq", *options).stdout


@pytest.mark.parametrize("gids, index", [
    # NVIDIA/nccl#769 and kvcache-ai/Mooncake#1592: 1 is link-local.
    ({0: "fe80::1 v1", 1: "fe80::1", 2: "192.0.2.1 v1", 3: "192.0.2.1"}, 3),
    # NVIDIA/nccl#1573 and k8snetworkplumbingwg/multus-cni#1100: a pod's table has holes.
    ({6: "192.0.2.1 v1", 7: "192.0.2.1"}, 7),
])
def test_which_gid_to_use(rdmacaps, gids, index):
    options = device("connectx7-roce", *(f"port.gid.{n}={gid}" for n, gid in gids.items()))
    assert [f["gid_index"] for f in doctor(rdmacaps, *options)["findings"] if "gid_index" in f] == [
        index]


def test_gin_hangs_on_a_small_mtu_and_cannot_connect_with_a_grh(rdmacaps):
    """NVIDIA/nccl#1957 and #2237."""
    assert unmet(rdmacaps, "nccl-gin", *device("connectx7-roce", *GIN, "port.active_mtu=1024")) == {
        "port.active_mtu == 4096": "environment"}
    found = unmet(rdmacaps, "nccl-gin", *device("connectx7", GIN[0], "port.grh_required=yes"))
    assert list(found) == ["if port.link_layer == infiniband then not port.grh_required"]


def test_no_crypto_engines(rdmacaps):
    """spdk/spdk#3014."""
    answer = explain(rdmacaps, "crypto_caps.crypto_engines", *device("connectx6"))
    assert answer["limited_by"] == ["firmware"] and "aes_xts" in str(answer["fields"])
