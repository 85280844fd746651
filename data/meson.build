# SPDX-License-Identifier: MIT
# The data files that are compiled in, in the order in which they are listed.

builtin_profiles = custom_target('builtin_profiles.c',
  input: files(
    'profiles/_mlx5.profile',
    'profiles/_ethernet.profile',
    'profiles/_infiniband.profile',
    'profiles/connectx4lx.profile',
    'profiles/connectx5.profile',
    'profiles/connectx6.profile',
    'profiles/connectx6dx.profile',
    'profiles/connectx7.profile',
    'profiles/connectx7-roce.profile',
    'profiles/connectx8.profile',
    'profiles/bluefield3.profile',
  ),
  output: 'builtin_profiles.c',
  command: [embed, 'builtin_profiles', '@OUTPUT@', '@INPUT@'])

builtin_presets = custom_target('builtin_presets.c',
  input: files(
    'presets/_verbs.req',
    'presets/_ucx.req',
    'presets/nccl.req',
    'presets/nccl-gin.req',
    'presets/ucx-rc.req',
    'presets/ucx-dc.req',
    'presets/ucx-devx.req',
    'presets/ucx-odp.req',
    'presets/nvshmem-ibgda.req',
    'presets/dpdk-mprq.req',
    'presets/openmpi-ucx.req',
    'presets/spdk-nvmf.req',
  ),
  output: 'builtin_presets.c',
  command: [embed, 'builtin_presets', '@OUTPUT@', '@INPUT@'])
