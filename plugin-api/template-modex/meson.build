project(
  'weft-modex-folder',
  'c',
  version: '1.0.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'debug=false', 'optimization=2', 'warning_level=3'],
)

api = dependency('weft-plugin-api', version: '>= 1.0')

plugin = shared_module(
  'weft_modex_folder',
  'modex.c',
  name_prefix: '',
  dependencies: api,
  install: true,
  install_dir: api.get_variable('plugindir'),
)

conform = find_program('weft-conform', required: false)
if conform.found()
  test('conformance', conform, args: [plugin, '--', files('folderrun'), '4'], timeout: 300)
endif
