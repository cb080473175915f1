project(
  'weft-coll-sm',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'debug=false', 'b_ndebug=true', 'optimization=2', 'warning_level=3'],
)

api = dependency('weft-plugin-api', version: '>= 1.0')
hwloc_headers = dependency('hwloc', version: '>= 2.1').partial_dependency(compile_args: true)

plugin = shared_module(
  'weft_coll_sm',
  'board.cpp',
  'bulk.cpp',
  'bulk_movements.cpp',
  'bulk_reductions.cpp',
  'plugin.cpp',
  'tree.cpp',
  name_prefix: '',
  cpp_args: '-DPLUGIN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [api, hwloc_headers, dependency('dl')],
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: api.get_variable('plugindir'),
)

internals = declare_dependency(sources: 'tree.cpp', include_directories: '.')
