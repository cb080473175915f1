project(
  'weft-modex-pmix',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'debug=false', 'b_ndebug=true', 'optimization=2', 'warning_level=3'],
)

api = dependency('weft-plugin-api', version: '>= 1.0')

# The library is loaded at run time, and only under a PMIx launcher.
pmix = dependency('pmix', version: '>= 4.2', include_type: 'system')
pmix_headers = pmix.partial_dependency(compile_args: true, includes: true)

plugin = shared_module(
  'weft_modex_pmix',
  'plugin.cpp',
  name_prefix: '',
  cpp_args: '-DPLUGIN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [api, pmix_headers, dependency('dl'), dependency('fmt')],
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: api.get_variable('plugindir'),
)
