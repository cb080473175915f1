plugin_api = dependency('weft-plugin-api')
template_source = files('../../../plugin-api/template/transport.c')
ring_source = files('ring.c')

shared_module(
  'weft_transport_unix',
  template_source,
  name_prefix: '',
  dependencies: plugin_api,
)

shared_module(
  'variant',
  'variant/coll.c',
  'variant/modex.c',
  'variant/link.c',
  'variant/rma.c',
  'variant/transport.c',
  'variant/variant.c',
  name_prefix: '',
  c_args: '-D_GNU_SOURCE',
  dependencies: [plugin_api, threads, dependency('dl')],
  override_options: test_options,
)

subdir('udp')

executable('ring', ring_source, dependencies: weft, override_options: test_options)

foreach name, suites : {
  'compatibility': [],
  'conform': [],
  'faults': [],
  'install': ['outside'],
  'reports': [],
  'shipped': [],
}
  test(
    'kit-' + name,
    pytest,
    args: files('test_@0@.py'.format(name)),
    env: test_env,
    suite: ['kit'] + suites,
    timeout: 600,
  )
endforeach
