# SPDX-License-Identifier: MIT
"""fleet: from files, and through Debian's clush and pdsh."""
import json
import random
import re
import shutil
import subprocess

import pytest
from conftest import device

HOSTS = ["gpu016", "gpu017", "gpu018", "gpu201", "gpu202", "gpu203", "gpu204", "gpu205", "gpu206"]
OLD = ("gpu017", "gpu203", "gpu204", "gpu205")


@pytest.fixture(scope="module")
def texts(rdmacaps):
    def snapshot(count, *options):
        return rdmacaps("show", "--probe", "--format", "json", "--count", count, *options).stdout

    return {"usual": snapshot(4, *device()), "short": snapshot(3, *device()),
            "old": snapshot(4, *device("connectx7", "device.fw_ver=28.39.1002")),
            "no_paging": snapshot(4, *device("connectx7", "odp.xrc_odp_caps.atomic=0")),
            "login": snapshot(1, *device("connectx5")),
            "paste": rdmacaps("run", "--count", 4, "--", "ibv_devinfo", "-v").stdout}


@pytest.fixture
def folder(texts, tmp_path):
    (tmp_path / "hosts").mkdir()
    for host in HOSTS:
        (tmp_path / f"hosts/{host}.json").write_text(texts["old" if host in OLD else "usual"])
    return tmp_path / "hosts"


def findings(rdmacaps, *arguments, **options):
    answer = rdmacaps.json("fleet", *arguments, **options)
    return [(f["range"], f["devices"], f["name"], f["value"], f["majority"])
            for f in answer["findings"]]


DRIFT = ("gpu[017,203-205]", "mlx5_[0-3]", "fw_ver", "28.39.1002", "28.43.2026")


def test_outliers_are_folded(rdmacaps, folder):
    assert findings(rdmacaps, folder, status=1) == [DRIFT]
    text = rdmacaps("fleet", *sorted(folder.iterdir()), status=1).stdout
    assert re.search(r"gpu\[017,203-205\] .*\n +fw_ver +28.39.1002 +most have 28.43.2026", text)


def test_each_model_has_its_own_majority_and_pastes_join_in(rdmacaps, folder, texts):
    for host in OLD:
        (folder / f"{host}.json").write_text(texts["paste"])
    (folder / "login1.json").write_text(texts["login"])
    (folder / ".hidden").write_text("not a host")
    text = rdmacaps("fleet", folder).stdout
    assert "ConnectX-5 (Ethernet)" in text and "10 hosts, and no drift" in text


def changed(text, index, name, value):
    snapshot = json.loads(text)
    for layer in ("kernel", "library"):
        snapshot["devices"][index][layer][name] = value
    return json.dumps(snapshot, indent=2)


def test_a_device_that_differs_on_every_host_is_no_drift(rdmacaps, folder, texts):
    for host in HOSTS:
        (folder / f"{host}.json").write_text(changed(texts["usual"], 3, "max_pd", 8))
    assert findings(rdmacaps, folder) == []
    (folder / "gpu018.json").write_text(changed(texts["usual"], 2, "max_pd", 8))
    assert findings(rdmacaps, folder, status=1) == [
        ("gpu018", "mlx5_2", "max_pd", "8", "8388608"),
        ("gpu018", "mlx5_3", "max_pd", "8388608", "8")]


def test_missing_nics_named_bits_and_firmware_fields(rdmacaps, folder, texts):
    (folder / "gpu016.json").write_text(texts["short"])
    (folder / "gpu018.json").write_text(texts["no_paging"])
    (folder / "gpu207.json").write_text(json.dumps({"format": 1, "devices": []}))
    for host in OLD:
        (folder / f"{host}.json").write_text(texts["usual"])
    assert findings(rdmacaps, folder, status=1) == [
        ("gpu016", "mlx5_3", "missing devices", "3", "4"),
        ("gpu018", "mlx5_[0-3]", "xrc_odp_caps.atomic", "no", "yes"),
        ("gpu018", "mlx5_[0-3]", "odp.xrc_odp_caps.atomic", "0", "1"),
        ("gpu207", "mlx5_[0-3]", "missing devices", "0", "4")]


def test_unreadable_hosts_are_named_and_do_not_stop_the_rest(rdmacaps, folder, texts):
    bad = [texts["usual"][:9000], texts["paste"][:-900], "sh: rdmacaps: not found\n", ""]
    for host, text in zip(OLD, bad):
        (folder / f"{host}.json").write_text(text)
    found = findings(rdmacaps, folder, "--hosts", "gpu[016-019],spare[1-2]-ib", status=3)
    reasons = {hosts: reason for hosts, _, _, reason, _ in found}
    assert reasons.keys() == {*OLD, "gpu019,spare[1-2]-ib"}
    assert all("cut short" in reasons[host] for host in OLD[:2]) and "not found" in reasons[OLD[2]]


def test_require_checks_every_host(rdmacaps, folder):
    found = findings(rdmacaps, folder, "--require", "fw_ver >= 28.40", status=1)
    assert found[1][:3] == (*DRIFT[:2], "fw_ver >= 28.40") and "firmware" in found[1][3]
    assert rdmacaps("fleet", folder / "gpu016.json", "--require", "nccl").stdout
    assert "pci_atomics" in rdmacaps("fleet", folder / "gpu016.json", "--require", "pci_atomics",
                                     status=1).stdout


@pytest.mark.parametrize("launcher", [
    ["clush", "-n", "--worker=exec", "-w"], ["pdsh", "-R", "exec", "-w"]], ids=["clush", "pdsh"])
def test_through_a_real_launcher(rdmacaps, folder, launcher):
    """Their exec workers run the command here, once for each name."""
    hosts = ",".join([*HOSTS, "gpu207"])
    command = [*launcher, hosts, rdmacaps.path, "show", "--format", "json", "--from",
               f"{folder}/%h.json"]
    output = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert findings(rdmacaps, "-", "--hosts", hosts, input=output, status=1) == [
        DRIFT, ("gpu207", None, None, "it sent nothing", None)]
    (folder.parent / "saved").write_text(output)
    assert findings(rdmacaps, folder.parent / "saved", status=1) == [DRIFT]


@pytest.mark.parametrize("copies", [1, 30], ids=["small", "past the limit for one host"])
def test_sruns_interleaved_lines_get_the_snapshots_host_names(rdmacaps, folder, copies):
    tasks = []
    for host in HOSTS + [f"more{number}" for number in range((copies - 1) * len(HOSTS))]:
        snapshot = json.loads((folder / f"{host if host in HOSTS else HOSTS[0]}.json").read_text())
        snapshot["host"]["host.name"] = f"{host}.cluster.example"
        lines = json.dumps(snapshot, indent=2).splitlines()
        tasks.append([f"{len(tasks):3}: {line}\n" for line in reversed(lines)])
    order = [task for task in tasks for _ in task]
    random.Random(0).shuffle(order)
    output = "srun: job 1 queued\n" + "".join(task.pop() for task in order)
    assert (len(output) > 16 << 20) == (copies > 1)
    assert findings(rdmacaps, "-", input=output, status=1) == [DRIFT]


def test_labelled_pastes_and_text_that_would_steer_a_terminal(rdmacaps, texts):
    odd = texts["paste"].replace("MT_0000000838", "\a\033]0;x", 1)
    output = "".join(f"{host}.example: {line}\n" for host in HOSTS
                     for line in (odd if host == "gpu018" else texts["paste"]).splitlines())
    text = rdmacaps("fleet", "-", "--hosts", ",".join(HOSTS), input=output, status=1).stdout
    assert r"\x07\x1b]0;x" in text and "9 hosts: 1 with findings, 0 unreadable" in text


@pytest.mark.parametrize("arguments, words", [
    (["absent"], "absent: No such file"), (["-"], "no host"),
    (["-", "--hosts", "gpu[1-"], "not closed"), (["-", "--hosts", "gpu[5-1]"], "range"),
    (["-", "--hosts", "a[1-9999]b[1-9999]"], "limit"), (["-", "--require", "odp and"], "^"),
])
def test_bad_usage(rdmacaps, arguments, words):
    assert words in rdmacaps("fleet", *arguments, input="", status=2).stderr


PROBE = """<script>
const cells = [...document.querySelectorAll("#map tbody tr")].map(row => [...row.cells].map(
    cell => [cell.textContent.trim(), getComputedStyle(cell).backgroundColor]));
document.body.textContent = "RESULT" + JSON.stringify({
    cells, text: encodeURIComponent(document.body.innerText),
    injected: document.querySelectorAll("img, b").length,
    fits: document.documentElement.scrollWidth <= innerWidth}) + "END";
</script>"""


@pytest.mark.plain_build
def test_the_page_in_chromium(rdmacaps, folder, texts, tmp_path):
    (folder / "gpu016.json").write_text(texts["short"])
    (folder / "<b>.json").write_text(changed(texts["usual"], 1, "board_id", "<img src=x>\033[2J"))
    (folder / "gpu300.json").write_text("{")
    rdmacaps("fleet", folder, "--format", "html", "-o", tmp_path / "page.html", status=1)
    page = (tmp_path / "page.html").read_text()
    assert not re.search(r"<(script|link|img)|url\(|https?:|\033", page)
    # The page forbids scripts, so the copy that is measured does without that rule.
    (tmp_path / "probe.html").write_text(re.sub("<meta http-equiv.*", "", page) + PROBE)
    dom = subprocess.run(
        [shutil.which("chromium"), "--headless", "--no-sandbox", "--disable-background-networking",
         "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}/chromium",
         "--dump-dom", (tmp_path / "probe.html").as_uri()],
        capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(re.search("RESULT({.*})END", dom)[1].replace("&lt;", "<").replace("&gt;",
                                                                                        ">"))
    rows = {row[0][0]: row[2:] for row in seen["cells"]}
    assert seen["fits"] and not seen["injected"] and "%3Cimg%20src" in seen["text"]
    assert [text for text, _ in rows["gpu016"]] == ["alike"] * 3 + ["missing"]
    assert [text for text, _ in rows["<b>"]] == ["alike", "differs", "alike", "alike"]
    colours = [rows[host][3][1] for host in ("gpu016", "gpu017", "gpu300", "gpu[018,201-202,206]")]
    assert len(set(colours)) == 4
