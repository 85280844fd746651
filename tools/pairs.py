# SPDX-License-Identifier: MIT
"""Stock programs that come as a server and a client, and meet on a TCP port of loopback."""
import shlex
import socket
from typing import Sequence


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def line(command: Sequence[object]) -> str:
    return shlex.join(["timeout", "100", *map(str, command)])


def when_listening(port: int, command: Sequence[object]) -> str:
    """A script that runs the command once something listens on the port."""
    return f"""
for i in $(seq 3000); do
    grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6 && break
    sleep 0.01
done
{line(command)}"""
