project(
  'weft-transport-sm',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'debug=false', 'b_ndebug=true', 'optimization=2', 'warning_level=3'],
)

api = dependency('weft-plugin-api', version: '>= 1.0')

# Without it, a prefetch on x86 only reads.
prefetchw = meson.get_compiler('cpp').get_supported_arguments('-mprfchw')

plugin = shared_module(
  'weft_transport_sm',
  'device.cpp',
  'dialling.cpp',
  'listening.cpp',
  'plugin.cpp',
  'pool.cpp',
  'single_copy.cpp',
  name_prefix: '',
  cpp_args: ['-DPLUGIN_VERSION="@0@"'.format(meson.project_version()), '-fno-plt', prefetchw],
  dependencies: api,
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: api.get_variable('plugindir'),
)

internals = declare_dependency(include_directories: '.')
