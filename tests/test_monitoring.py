# SPDX-License-Identifier: MIT
"""show's formats for Prometheus and for node-feature-discovery."""
import re
import subprocess

import pytest
from conftest import NO_DEVX, ROOT, device

PROMTOOL = ROOT / ".cache/prometheus/usr/bin/promtool"
ODD = 'hca_id: mlx5_"0\n\tfw_ver: -1"2\\3\u00e9' + "4" * 70 + '\n\tboard_id: a "b" \\ c\n'
SOURCES = [[*device("connectx7-roce"), "--count", 2], ["--from", "-"]]


@pytest.mark.skipif(not PROMTOOL.exists(), reason="promtool is not in .cache")
@pytest.mark.parametrize("source", SOURCES)
def test_promtool_accepts_the_metrics(rdmacaps, source):
    text = rdmacaps("show", "--format", "prometheus", *source, input=ODD).stdout
    done = subprocess.run([PROMTOOL, "check", "metrics"], input=text, text=True,
                          capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "") and "device_info{" in text


def test_an_unknown_value_has_no_sample_and_no_label(rdmacaps):
    options = device("connectx7", NO_DEVX)
    metrics = rdmacaps("show", "--format", "prometheus", *options).stdout
    labels = rdmacaps("show", "--format", "nfd", *options).stdout
    assert "pci_atomics" not in metrics + labels
    assert 'rdmacaps_device_feature{device="mlx5_0",name="devx"} 0\n' in metrics
    assert 'rate_bytes_per_second{device="mlx5_0",port="1"} 50000000000\n' in metrics
    assert all(f"/rdmacaps.{label}\n" in labels
               for label in ("devx=false", "xrc_odp=true", "model=ConnectX-7", "software=true"))


@pytest.mark.parametrize("source", SOURCES)
def test_labels_are_valid_in_kubernetes(rdmacaps, source):
    word = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
    lines = rdmacaps("show", "--format", "nfd", *source, input=ODD).stdout.splitlines()
    assert len(lines) >= 3
    for line in lines:
        assert re.fullmatch(rf"feature\.node\.kubernetes\.io/{word}={word}", line, re.ASCII)


def test_a_label_speaks_of_all_devices(rdmacaps):
    paste = "".join(rdmacaps("run", *device(name, f"device.name={name}"), "--", "ibv_devinfo",
                             "-v").stdout for name in ("connectx4lx", "connectx7"))
    labels = rdmacaps("show", "--format", "nfd", "--from", "-", input=paste).stdout
    assert all(label in labels for label in ("model=mixed", "xrc_odp=false", ".odp=true"))


def test_the_slurm_prolog_drains_only_for_an_unmet_requirement(rdmacaps, tmp_path):
    (tmp_path / "scontrol").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "scontrol").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{rdmacaps.build}:/usr/bin:/bin", "SLURMD_NODENAME": "gpu1"}
    prolog = ["--", ROOT / "examples/slurm-prolog.sh"]
    assert "DRAIN" not in rdmacaps("run", *prolog, env=environment).stdout
    done = rdmacaps("run", "--set=port.state=down", *prolog, env=environment, status=1)
    assert "NodeName=gpu1 State=DRAIN Reason=rdmacaps: port.state == active" in done.stdout
