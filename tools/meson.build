# SPDX-License-Identifier: MIT
executable('reference', 'reference.c', dependencies: internals)
