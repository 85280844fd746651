# SPDX-License-Identifier: MIT
"""Unmodified programs talking to each other on the software device, as an ordinary user."""
import re

import pytest
from conftest import device, run_pair
from pairs import line

pytestmark = pytest.mark.alone

ROCE = device("connectx7-roce")
WAYS = pytest.mark.parametrize("options, flags", [([], []), ([], ["-e"]), (ROCE, ["-g", 1])],
                               ids=["polling", "events", "roce"])


def assert_pingpong(out):
    assert out.count(" iters in ") == 2 and "invalid data" not in out and "rdmacaps" not in out, out


@pytest.mark.parametrize("kind", ["rc", "uc", "ud", "srq"])
@WAYS
def test_pingpong(as_user, kind, options, flags):
    assert_pingpong(run_pair(as_user, options, [f"ibv_{kind}_pingpong", "-n", 200, "-c", *flags]))


@WAYS
def test_pingpong_over_xrc(as_user, options, flags):
    out = run_pair(as_user, options, ["ibv_xsrq_pingpong", "-n", 200, *flags])
    assert out.count("success\n") == 2 and "rdmacaps" not in out, out


@pytest.mark.parametrize("flag", ["--new_send", "--odp", "--iodp", "--dm", "--ts"])
def test_pingpong_with_a_feature(as_user, flag):
    flags = [flag, "--odp"] if flag == "--iodp" else [flag]
    assert_pingpong(run_pair(as_user, [], ["ibv_rc_pingpong", "-n", 200, "-c", *flags]))


@pytest.mark.parametrize("options", [
    device("connectx4lx", kernel="4.14"), device("connectx5", kernel="5.4"), device("connectx8"),
], ids=" ".join)
def test_pingpong_on_other_devices(as_user, options):
    assert_pingpong(run_pair(as_user, options, ["ibv_rc_pingpong", "-n", 200, "-c", "-g", 0]))


def test_pingpong_of_the_newest_rdma_core(rdmacaps, rdma_core_65):
    assert_pingpong(run_pair(rdmacaps, [], [rdma_core_65 / "bin/ibv_rc_pingpong", "-c", "-N"]))


@pytest.mark.parametrize("command", [
    *(f"ib_{operation}_{measure}" for operation in ("write", "send", "read", "atomic")
      for measure in ("lat", "bw")),
    "ib_atomic_lat -A CMP_AND_SWAP", "ib_send_bw -c UD", "ib_write_bw -c UC", "ib_read_bw -c XRC",
    "ib_write_bw -c DC", "ib_send_bw --use-srq -q 4", "ib_write_bw --use_old_post_send -l 8",
])
def test_perftest(as_user, command):
    out = run_pair(as_user, [], [*command.split(), "-F", "-n", 200])
    assert re.search(r"^ \d+ +\d00 ", out, re.M) and "rdmacaps" not in out, out


def over_rdma_cm(tool, options, server, client):
    """Nothing shows when the server listens, so the client tries until it does."""
    script = (f"{line(server)} & server=$!\nfor i in $(seq 300); do\n"
              f"{line(client)} && {{ wait $server; exit; }}; sleep 0.05; done\n"
              "kill $server; exit 1")
    done = tool("run", *options, "--", "sh", "-c", script, cwd="/")
    return done.stdout + done.stderr


@pytest.mark.parametrize("options", [[], ROCE], ids=["infiniband", "roce"])
def test_rping(as_user, options):
    flags = ["-a", "127.0.0.1", "-C", 50, "-v", "-V"]
    out = over_rdma_cm(as_user, options, ["rping", "-s", *flags], ["rping", "-c", *flags])
    assert out.count("ping data: rdma-ping-49:") == 2 and "mismatch" not in out, out


def test_perftest_over_rdma_cm(as_user):
    command = ["ib_write_bw", "-F", "-R", "-n", 200]
    assert re.search(r"^ 65536 +200 ", over_rdma_cm(as_user, [], command, [*command, "127.0.0.1"]),
                     re.M)


def test_fi_pingpong(as_user):
    command = ["fi_pingpong", "-p", "verbs", "-e", "msg", "-c", "-I", 20]
    out = run_pair(as_user, device("connectx7-roce", "host.memlock=unlimited"), command,
                   port_flags=("-B", "-P"))
    assert len(re.findall(r"^1m +20 +=20 ", out, re.M)) == 2, out
