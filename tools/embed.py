#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Writes text files as a C array of struct embedded: embed.py ARRAY OUTPUT FILE..."""
import sys
from pathlib import Path


def literal(line: bytes) -> str:
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in line)
    return '"' + "".join(plain) + '"'


def main(array: str, output: str, *paths: str) -> None:
    lines = ['#include "util/embedded.h"', f"const struct embedded {array}[] = {{"]
    for path in map(Path, paths):
        lines.append(f'{{ "{path.stem}",')
        lines.extend(map(literal, path.read_bytes().splitlines(keepends=True)))
        lines.append("},")
    Path(output).write_text("\n".join([*lines, "{ 0 } };", ""]))


if __name__ == "__main__":
    main(*sys.argv[1:])
