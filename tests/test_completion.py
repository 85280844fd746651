# SPDX-License-Identifier: MIT
"""Completion, by pressing Tab in real shells."""
import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from conftest import ROOT

SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source {ROOT}/packaging/rdmacaps.bash"),
    "zsh": (["zsh", "-f", "-i"],
            "bindkey -e; fpath=($PWD/functions $fpath); autoload compinit; compinit -uD"),
}


@pytest.fixture(scope="module", params=SHELLS)
def press_tab(request, rdmacaps, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    (folder / "functions").mkdir()
    shutil.copy(ROOT / "packaging/rdmacaps.zsh", folder / "functions/_rdmacaps")
    (folder / "saved.json").touch()
    command, set_up = SHELLS[request.param]
    ours, theirs = pty.openpty()
    environment = {**rdmacaps.environment, "PATH": f"{rdmacaps.build}:{os.environ['PATH']}",
                   "TERM": "xterm", "HOME": str(folder), "INPUTRC": "/dev/null"}

    def press(typed):
        """An X shows whether a space was added. The line is then printed, and not run."""
        os.write(ours, f"rdmacaps {typed}\tX\x01echo $((6 * 7)) \x05 $((7 * 7))\n".encode())
        seen = ""
        while not (found := re.search(r"42 rdmacaps (.*) 49", seen)):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096).decode()
        return found[1]

    with subprocess.Popen(["setsid", "--ctty", *command], stdin=theirs, stdout=theirs,
                          stderr=theirs,
                          cwd=folder, env=environment) as child:
        os.write(ours, f"{set_up}; echo $((8 * 8))ready\n".encode())
        seen = b""
        while b"64ready" not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)
        yield press
        child.kill()


@pytest.mark.parametrize("typed, added", [
    ("exp", "lain "), ("help ver", "ify "), ("--prof", "ile "), ("doctor --fo", "rmat "),
    ("show --format pro", "metheus "), ("show --from sav", "ed.json "),
    ("show --from=sav", "ed.json "),
    ("explain packet_b", "ased_credit_mode "), ("get xrc_odp_caps.srq_", "recv "),
    ("get library:max_dyn", "amic_bfregs "), ("get general:max.striding_r", "q "),
    ("get --profile blue", "field3 "), ("get --profile=blue", "field3 "),
    ("check nccl nvs", "hmem-ibgda "), ("fleet . --require dpdk", "-mprq "),
    ("diff connectx7 connectx4", "lx "), ("diff a b connectx4", ""),
    ("list pre", "sets "), ("list presets spdk", "-nvmf "),
    ("run --set host.meml", "ock="), ("run --set qo", "s."),
    ("run -- ibv_rc_ping", "pong "), ("run cat sav", "ed.json "), ("run cat --prof", ""),
])
def test_tab(press_tab, typed, added):
    assert press_tab(typed) == f"{typed}{added}X"


def test_devices_are_offered(rdmacaps):
    done = rdmacaps("run", "--count", 2, "--", rdmacaps.path, "__complete", "show", "-d", "")
    assert sorted(done.stdout.split()) == ["mlx5_0", "mlx5_1"]
