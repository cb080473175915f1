project(
  'weft-transport-openib',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'debug=false', 'b_ndebug=true', 'optimization=2', 'warning_level=3'],
)

api = dependency('weft-plugin-api', version: '>= 1.0')
fmt = dependency('fmt')

# These are loaded only on a host that has an RDMA device.
headers = []
foreach name, version : {'libibverbs': '>= 1.13', 'librdmacm': '>= 1.2', 'hwloc': '>= 2.0'}
  headers += dependency(name, version: version).partial_dependency(compile_args: true, includes: true)
endforeach

pure = files('address.cpp', 'selection.cpp', 'wireup.cpp')
decisions = static_library(
  'openib_decisions',
  pure,
  dependencies: [api.partial_dependency(compile_args: true, includes: true), fmt],
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)
internals = declare_dependency(link_with: decisions, include_directories: '.', dependencies: fmt)
pure_sources = declare_dependency(sources: pure, include_directories: '.', dependencies: fmt)

plugin = shared_module(
  'weft_transport_openib',
  'connections.cpp',
  'device.cpp',
  'plugin.cpp',
  'port.cpp',
  'queues.cpp',
  'rdmacm.cpp',
  'rma.cpp',
  'sounder.cpp',
  'traffic.cpp',
  'udcm.cpp',
  name_prefix: '',
  cpp_args: '-DPLUGIN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [api, internals, headers, dependency('dl'), dependency('threads')],
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: api.get_variable('plugindir'),
)
