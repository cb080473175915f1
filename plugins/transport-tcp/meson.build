project(
  'weft-transport-tcp',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'debug=false', 'b_ndebug=true', 'optimization=2', 'warning_level=3'],
)

api = dependency('weft-plugin-api', version: '>= 1.0')
fmt = dependency('fmt')

# The parts that need neither a host nor a network.
pure = files('address.cpp', 'inbox.cpp', 'ip.cpp', 'outbox.cpp', 'ranking.cpp')

plugin = shared_module(
  'weft_transport_tcp',
  pure,
  'device.cpp',
  'dial.cpp',
  'health.cpp',
  'interfaces.cpp',
  'link.cpp',
  'listener.cpp',
  'plugin.cpp',
  'socket.cpp',
  name_prefix: '',
  cpp_args: '-DPLUGIN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [api, fmt],
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: api.get_variable('plugindir'),
)

internals = declare_dependency(
  sources: pure,
  include_directories: '.',
  dependencies: [api.partial_dependency(includes: true), fmt],
)
