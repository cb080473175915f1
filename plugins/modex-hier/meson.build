project(
  'weft-modex-hier',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'debug=false', 'b_ndebug=true', 'optimization=2', 'warning_level=3'],
)

api = dependency('weft-plugin-api', version: '>= 1.0')
fmt = dependency('fmt')
frame = files('frame.cpp')

plugin = shared_module(
  'weft_modex_hier',
  'door.cpp',
  'join.cpp',
  'link.cpp',
  'plugin.cpp',
  'rendezvous.cpp',
  'socket.cpp',
  'table.cpp',
  'tree.cpp',
  frame,
  name_prefix: '',
  cpp_args: '-DPLUGIN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [api, fmt],
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: api.get_variable('plugindir'),
)

internals = declare_dependency(sources: frame, include_directories: '.')
