# SPDX-License-Identifier: MIT
executable('features', 'features.c', dependencies: rdmacaps_dependency)
