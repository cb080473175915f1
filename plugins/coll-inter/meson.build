project(
  'weft-coll-inter',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'debug=false', 'b_ndebug=true', 'optimization=2', 'warning_level=3'],
)

api = dependency('weft-plugin-api', version: '>= 1.0')

plugin = shared_module(
  'weft_coll_inter',
  'plugin.cpp',
  name_prefix: '',
  cpp_args: '-DPLUGIN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: api,
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: api.get_variable('plugindir'),
)
