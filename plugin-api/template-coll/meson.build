project(
  'weft-coll-rounds',
  'cpp',
  version: '1.0.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'debug=false', 'optimization=2', 'warning_level=3'],
)

api = dependency('weft-plugin-api', version: '>= 1.0')

plugin = shared_module(
  'weft_coll_rounds',
  'coll.cpp',
  name_prefix: '',
  dependencies: api,
  install: true,
  install_dir: api.get_variable('plugindir'),
)

conform = find_program('weft-conform', required: false)
if conform.found()
  test('conformance', conform, args: plugin, timeout: 300)
endif
