# SPDX-License-Identifier: MIT
if is_variable('rig')
  executable('crowd', 'crowd.c', dependencies: rig)
endif
