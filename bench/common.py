# SPDX-License-Identifier: MIT
"""What the benchmarks share."""
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
RDMACAPS = BUILD / "rdmacaps"


def report(what: str, figure: str, target: str, met: bool) -> bool:
    print(f"{what}\n    {figure}\n    target: {target}: {'met' if met else 'MISSED'}", flush=True)
    return met
