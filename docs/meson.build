install_subdir('man', install_dir: get_option('mandir') / 'man1', strip_directory: true)
install_subdir(
  'examples',
  install_dir: get_option('datadir') / 'doc' / 'weft',
  exclude_files: 'meson.build',
)

subdir('examples')
