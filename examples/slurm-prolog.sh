#!/bin/sh
# SPDX-License-Identifier: MIT
# A Slurm Prolog that drains a node whose NICs would fail the job, with the reason in sinfo -R.
# Slurm gives a prolog no PATH. In place of the preset, name your site's requirement file.
PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin

report=$(timeout 30 rdmacaps check nccl 2>&1)
# Only 1 means "unmet". A node of which rdmacaps cannot tell stays in service.
[ $? = 1 ] || exit 0

printf '%s\n' "$report" >&2
reason=$(printf '%s\n' "$report" | sed -n 's/^  unmet  *//p; s/^rdmacaps: //p' | head -n 1)
scontrol update "NodeName=$SLURMD_NODENAME" State=DRAIN "Reason=rdmacaps: $reason"
exit 1
