# SPDX-License-Identifier: MIT
project('rdmacaps', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-fvisibility=hidden', '-ffunction-sections',
  '-fdata-sections', '-Wshadow', '-Wvla',
  # Tables leave their last members 0, and paths and messages may be cut to their buffers.
  cc.get_supported_arguments('-Wno-missing-field-initializers', '-Wno-format-truncation'),
  language: 'c')
add_project_link_arguments('-Wl,--gc-sections', language: 'c')

includes = include_directories('src', 'include')
json = dependency('json-c', version: '>=0.15')
mnl = dependency('libmnl')
smartcols = dependency('smartcols')
# rdma-core gives only its headers: the libraries are loaded at run time, if they are there.
cc.has_header('infiniband/mlx5dv.h', required: true)
embed = find_program('tools/embed.py')

subdir('data')
subdir('src')

library_ = shared_library('rdmacaps', library_sources,
  include_directories: includes,
  link_with: [client, base],
  dependencies: [json, mnl],
  link_args: '-Wl,--version-script=' + meson.project_source_root() / 'src/lib/librdmacaps.map',
  link_depends: 'src/lib/librdmacaps.map',
  version: '1.0.0',
  install: true)
install_headers('include/rdmacaps/rdmacaps.h', subdir: 'rdmacaps')
import('pkgconfig').generate(library_, description: 'What an RDMA device can do, layer by layer')

# The interposers must keep their own names, whatever libc's headers would make of them.
preload_folder = get_option('libdir') / 'rdmacaps'
preload = shared_library('rdmacaps-preload', preload_sources,
  include_directories: includes,
  c_args: ['-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS'],
  link_with: [device, base],
  install: true,
  install_dir: preload_folder)

rdmacaps = executable('rdmacaps', cli_sources,
  include_directories: includes,
  c_args: [
    '-DRDMACAPS_VERSION="@0@"'.format(meson.project_version()),
    '-DPRELOAD_NAME="librdmacaps-preload.so"',
    '-DPRELOAD_FROM_BINDIR="../@0@"'.format(preload_folder),
  ],
  link_with: [fleet, verify, frontend, device, client, base],
  dependencies: [json, mnl, smartcols],
  install: true)

rdmacaps_dependency = declare_dependency(link_with: library_, include_directories: 'include')
internals = declare_dependency(link_with: [frontend, device, client, base],
  include_directories: includes,
  dependencies: [json, mnl])

subdir('examples')
subdir('tests')
subdir('bench')
subdir('tools')
subdir('man')
