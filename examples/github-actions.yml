# SPDX-License-Identifier: MIT
# For .github/workflows/ of a project that tests its RDMA code on runners without a NIC. Here that
# code is own_code.c, with rig.h, rig.c and rig_main.c.
name: RDMA tests
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        include:
          - {device: --profile connectx7, path: on-demand}
          - {device: --profile connectx7-roce, path: on-demand}
          - {device: --profile connectx5 --kernel 5.4, path: on-demand}
          - {device: --profile connectx6 --set general.pg=0, path: pinned}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          # Set this variable to the OWNER/NAME that you get rdmacaps from.
          repository: ${{ vars.RDMACAPS_REPOSITORY }}
          path: rdmacaps
      - name: Install rdmacaps
        run: sudo make -C rdmacaps install
      - name: Build
        run: cc -o own_code own_code.c rig.c rig_main.c -libverbs
      - name: Test
        shell: bash
        run: >
          rdmacaps run ${{ matrix.device }} --set host.memlock=unlimited --
          ./own_code write_from_any_buffer | grep -x 'path: ${{ matrix.path }}'
