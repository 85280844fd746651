# SPDX-License-Identifier: MIT
"""doctor: each fault made for real in a guest, or else on the software device."""
import json

import guest
import pytest
from conftest import device, doctor, problems

SOFT_ROCE = r"""
examine() { name=$1; shift; keep "$name" "$@" /tools/rdmacaps doctor --format json; }
# without NAME FILE...: examines with the files moved away.
without() {
    name=$1; shift
    for file; do mv "$file" "$file.away"; done
    examine "$name"
    for file; do mv "$file.away" "$file"; done
}
load() { for module; do insmod "/modules/$module.ko"; done; }
ulimit -l unlimited
examine no_hardware
keep show rdmacaps show

load $(grep -v ucm /modules/order)
/tools/ip link set dummy0 address 02:00:00:00:00:01 up
rdma link add rxe0 type rxe netdev dummy0
sleep 1
examine link_local_only
/tools/ip address add 192.0.2.1/24 dev dummy0
sleep 1
examine rdma_ucm_not_loaded
load rdma_ucm
examine healthy as_user
keep gids ibv_devinfo -v
keep ucx rdmacaps check ucx-rc --format json
keep spdk rdmacaps check spdk-nvmf
keep ibgda rdmacaps check nvshmem-ibgda --format json
keep dmabuf rdmacaps explain probe.dmabuf --format json

# Debian's drivers all link to ib_uverbs, so its absence is made by hiding its class.
mkdir /tmp/class
cp -a /sys/class/infiniband /sys/class/misc /tmp/class
mount --bind /tmp/class /sys/class
examine uverbs_not_loaded
umount /sys/class

without node_missing /dev/infiniband
chmod 600 /dev/infiniband/uverbs0
examine node_denied as_user
chmod 666 /dev/infiniband/uverbs0
without no_libibverbs $(find /usr -name libibverbs.so.1)
without provider_missing $(find /usr -name 'librxe-rdmav*.so')
mv /etc/libibverbs.d/rxe.driver /tmp
examine driver_file_missing
mv /tmp/rxe.driver /etc/libibverbs.d
(ulimit -l 8192; examine low_memlock as_user)
/tools/ip link set dummy0 down
examine port_down
/tools/ip link set dummy0 up

rdma system set netns exclusive
mkdir -p /var/run /run
/tools/ip netns add job
examine exclusive_netns /tools/ip netns exec job
keep show_in_netns /tools/ip netns exec job rdmacaps show
"""

MLX5 = """
keep unbound rdmacaps doctor --format json
for module in $(grep -vE 'mlx5_ib' /modules/order); do insmod "/modules/$module.ko"; done
keep core_only rdmacaps doctor --format json
keep show rdmacaps show
"""


def boot(folder, *arguments, **options):
    if guest.missing("6.1"):
        pytest.skip(guest.missing("6.1"))
    return guest.run(folder, "6.1", *arguments, **options).files


@pytest.fixture(scope="module")
def files(rdmacaps, tmp_path_factory):
    return boot(tmp_path_factory.mktemp("guest"), SOFT_ROCE, guest.SOFT_ROCE,
                [rdmacaps.path, "ibv_devinfo", "rdma", "ip"])


def faults(files, name):
    found = problems(json.loads(files[name]))
    assert files[f"{name}.status"] == ("1\n" if found else "0\n")
    return found


@pytest.mark.guest
@pytest.mark.parametrize("fault, remedy", [
    ("no_hardware", "rdmacaps run"), ("rdma_ucm_not_loaded", "modprobe rdma_ucm"),
    ("node_missing", "--device"), ("node_denied", "0666"), ("no_libibverbs", "install"),
    ("provider_missing", "ibverbs-providers"), ("driver_file_missing", "driver rxe"),
    ("low_memlock", "LimitMEMLOCK"), ("exclusive_netns", "netns shared"),
])
def test_a_real_fault_is_told_from_all_others(files, fault, remedy):
    assert list(faults(files, fault)) == [fault]
    assert remedy in faults(files, fault)[fault]


@pytest.mark.guest
def test_real_faults_that_come_with_others(files):
    assert "modprobe ib_uverbs" in faults(files, "uverbs_not_loaded")["uverbs_not_loaded"]
    assert "routed" in faults(files, "link_local_only")["no_usable_gid"]
    assert "interface up" in faults(files, "port_down")["port_down"]


@pytest.mark.guest
def test_a_healthy_host_is_told_its_gid_index(files):
    assert faults(files, "healthy") == {}
    index, = (f["gid_index"] for f in json.loads(files["healthy"])["findings"] if f["id"] == "gid")
    assert f"GID[  {index}]:\t\t::ffff:192.0.2.1, RoCE v2" in files["gids"]


@pytest.mark.guest
def test_show_says_why_there_is_no_device(files):
    assert "no RDMA hardware" in files["show.err"] and files["show.err"].count("\n") == 1
    assert "exclusive" in files["show_in_netns.err"] and files["show.status"] == "1\n"


@pytest.mark.guest
def test_presets_and_probes_on_another_vendor(files):
    """openucx/ucx#9207 and deepseek-ai/DeepEP#759: the device is not mlx5."""
    for preset in ("ucx", "ibgda"):
        shortfalls = json.loads(files[preset])["ports"][0]["shortfalls"]
        assert "provider == mlx5" in [s["requirement"] for s in shortfalls if not s["optional"]]
    assert files["spdk.status"] == "0\n"
    assert json.loads(files["dmabuf"])["limited_by"] == ["kernel"]


@pytest.mark.guest
def test_a_pci_function_without_an_rdma_device(rdmacaps, tmp_path):
    """OpenVisualCloud/Media-Transport-Library#402."""
    files = boot(tmp_path, MLX5, guest.MLX5, [rdmacaps.path], launcher=[rdmacaps.path, "vm", "--"])
    assert {*faults(files, "unbound"), *faults(files, "core_only")} == {"pci_without_rdma"}
    assert "no driver is bound" in faults(files, "unbound")["pci_without_rdma"]
    assert "modprobe mlx5_ib" in faults(files, "core_only")["pci_without_rdma"]
    assert "bound to mlx5_core" in files["show.err"]


@pytest.mark.parametrize("options, fault", [
    (device(), None),
    (device("connectx7", "port.state=down"), "port_down"),
    (device("connectx7", "port.state=init"), "no_subnet_manager"),
    (device("connectx7", "driver.abi_version=6"), "abi_mismatch"),
    (device("connectx7-roce", "port.gids=none"), "no_usable_gid"),
    (device("connectx7-roce", "general.roce=0"), "no_usable_gid"),
])
def test_faults_of_the_software_device(rdmacaps, options, fault):
    assert list(problems(doctor(rdmacaps, *options))) == ([fault] if fault else [])


def test_a_libibverbs_that_cannot_be_loaded(rdmacaps, tmp_path):
    (tmp_path / "libibverbs.so.1").touch()
    found = problems(doctor(rdmacaps, env={"LD_LIBRARY_PATH": str(tmp_path)}))
    assert list(found) == ["no_libibverbs"] and "file too short" in found["no_libibverbs"]


def test_the_text_gives_layer_and_remedy(rdmacaps):
    text = rdmacaps("run", "--set=port.state=init", "--", rdmacaps.path, "doctor", status=1).stdout
    assert "[environment] Remedy: start one (opensm)" in text and "software device" in text
