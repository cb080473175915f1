project(
  'weft-transport-libfabric',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'debug=false', 'b_ndebug=true', 'optimization=2', 'warning_level=3'],
)

api = dependency('weft-plugin-api', version: '>= 1.0')

# libfabric takes 200 ms to load, so only a job that uses these does.
headers = []
foreach name, version : {'libfabric': '>= 1.12', 'hwloc': '>= 2.0'}
  headers += dependency(name, version: version).partial_dependency(compile_args: true, includes: true)
endforeach

pure = files('wire.cpp')
decisions = static_library(
  'libfabric_decisions',
  pure,
  dependencies: api.partial_dependency(compile_args: true, includes: true),
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)
internals = declare_dependency(link_with: decisions, include_directories: '.')
pure_sources = declare_dependency(sources: pure, include_directories: '.')

plugin = shared_module(
  'weft_transport_libfabric',
  'connections.cpp',
  'endpoint.cpp',
  'plugin.cpp',
  'provider.cpp',
  'rma.cpp',
  'site.cpp',
  'traffic.cpp',
  name_prefix: '',
  cpp_args: '-DPLUGIN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [api, internals, headers, dependency('fmt'), dependency('dl'), dependency('threads')],
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: api.get_variable('plugindir'),
)
