# SPDX-License-Identifier: MIT
data = get_option('datadir')
install_data('rdmacaps.bash', rename: 'rdmacaps', install_dir: data / 'bash-completion/completions')
install_data('rdmacaps.zsh', rename: '_rdmacaps', install_dir: data / 'zsh/site-functions')
install_data('../data/snapshot.schema.json', install_dir: data / 'rdmacaps')

# Outside /usr the file finds its prefix from its own place, so that the prefix can be moved.
libdir = get_option('libdir')
prefix = get_option('prefix')
if prefix != '/usr' and not libdir.startswith('/')
  prefix = '${pcfiledir}/..'
  foreach _ : libdir.split('/')
    prefix += '/..'
  endforeach
endif
configure_file(input: 'rdmacaps.pc.in',
  output: 'rdmacaps.pc',
  configuration: {
    'prefix': prefix,
    'includedir': '${prefix}' / get_option('includedir'),
    'libdir': '${prefix}' / libdir,
    'version': meson.project_version(),
  },
  install_dir: libdir / 'pkgconfig')
