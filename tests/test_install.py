# SPDX-License-Identifier: MIT
"""Each way to install, with the sources gone; and the builds with clang and for arm64."""
import gzip
import json
import shutil

import pytest
from conftest import ROOT, cached, device, shell

pytestmark = pytest.mark.builds


def clone(tmp_path):
    shell("git", "clone", "--quiet", f"file://{ROOT}", tmp_path / "source")
    return tmp_path / "source"


def use(prefix, folder, pkg_config=()):
    program = prefix / "bin/rdmacaps"
    assert "ConnectX-7" in shell(program, "show", *device())
    assert "met" in shell(program, "check", "ucx-dc", *device())
    [description] = prefix.glob("lib*/**/rdmacaps.pc")
    flags = shell("pkg-config", *pkg_config, "--cflags", "--libs", "rdmacaps",
                  env={"PKG_CONFIG_LIBDIR": str(description.parent)}).split()
    shell("cc", "-o", folder / "features", ROOT / "examples/features.c", *flags,
          f"-Wl,-rpath,{description.parent.parent}")
    assert "xrc_odp: yes" in shell(program, "run", "--", folder / "features")
    assert str(prefix) in shell(program, "run", "--", "printenv", "LD_PRELOAD")
    assert len(list(prefix.glob("share/man/man1/*"))) == len(list(ROOT.glob("man/*.scd")))
    assert (prefix / "share/bash-completion/completions/rdmacaps").exists()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_make_install_and_a_moved_prefix(tmp_path, compiler):
    source = clone(tmp_path)
    # The other builds have the warnings that take gcc's optimizer. clang has none such.
    out = shell("make", "install", f"PREFIX={tmp_path}/first", cwd=source,
                env={"CC": compiler, "CFLAGS": "-O0 -g0"})
    assert f"host machine: {compiler}" in out and "warning" not in out.lower()
    shutil.rmtree(source)
    use(tmp_path / "first", tmp_path)
    use((tmp_path / "first").rename(tmp_path / "moved"), tmp_path)


def test_the_debian_package(tmp_path):
    source = clone(tmp_path)
    shell("make", "deb", cwd=source)
    [package] = source.glob("build-deb/rdmacaps_*.deb")
    assert "libjson-c5" in shell("dpkg-deb", "--field", package, "Depends")
    shell("dpkg-deb", "--extract", package, tmp_path / "root")
    shutil.rmtree(source)
    prefix = tmp_path / "root/usr"
    use(prefix, tmp_path, [f"--define-variable=prefix={prefix}"])
    assert (prefix / "share/zsh/vendor-completions/_rdmacaps").exists()
    assert b"fabric" in gzip.decompress((prefix / "share/man/man1/rdmacaps-run.1.gz").read_bytes())


@pytest.fixture(scope="module")
def arm64(tmp_path_factory):
    """Runs an arm64 program on an arm64 software device."""
    root, folder = cached("arm64"), tmp_path_factory.mktemp("arm64")
    (folder / "root.ini").write_text(
        f"[properties]\nsys_root = '{root}'\n"
        f"pkg_config_libdir = '{root}/usr/lib/aarch64-linux-gnu/pkgconfig'\n")
    shell("meson", "setup", folder / "build", ROOT, "-Dwerror=true", "-Dtests=disabled",
          "-Ddebug=false", "--cross-file", ROOT / "packaging/arm64.ini",
          "--cross-file", folder / "root.ini")
    shell("ninja", "-C", folder / "build")
    qemu = ["qemu-aarch64", "-L", root]
    programs = {"rdmacaps": folder / "build/rdmacaps", "ibv_devinfo": root / "usr/bin/ibv_devinfo"}

    # Without binfmt_misc, one arm64 program cannot start another, as --profile would.
    def run(options, program, *arguments):
        return shell(*qemu, programs["rdmacaps"], "run", *options, "--", *qemu, programs[program],
                     *arguments, timeout=120)
    return run


@pytest.mark.parametrize("options", [device(), device("connectx7-roce"),
                                     device("connectx5", kernel="4.19")], ids=" ".join)
def test_arm64_gives_the_same_answers(rdmacaps, arm64, options):
    shown = json.loads(arm64(options, "rdmacaps", "show", "--probe", "--format", "json"))
    assert shown["devices"] == rdmacaps.json("show", "--probe", *options)["devices"]
    assert arm64(options, "ibv_devinfo", "-v") == rdmacaps("run", *options, "ibv_devinfo",
                                                           "-v").stdout


def test_arm64_reads_files_alike(rdmacaps, arm64):
    for command in (["check", "every-name.req", "--from", "snapshot.json"],
                    ["show", "--from", "ibstat.txt"]):
        arguments = [ROOT / "tests/formats/1" / word if "." in word else word for word in command]
        assert arm64([], "rdmacaps", *arguments) == rdmacaps(*arguments).stdout
