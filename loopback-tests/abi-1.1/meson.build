# Plugins of each kind and an application that see only the headers of ABI 1.1.
frozen = include_directories('include')

foreach name, source : {
  'weft_transport_unix': template_source,
  'weft_modex_files': '../abi-1.0/modex.c',
  'weft_coll_flat': '../abi-1.0/coll.c',
}
  shared_module(name, source, name_prefix: '', include_directories: frozen, override_options: test_options)
endforeach

executable(
  'ring',
  ring_source,
  include_directories: frozen,
  dependencies: weft.partial_dependency(links: true, link_args: true),
  override_options: test_options,
)

test('abi-1.1', pytest, args: files('test_abi_1_1.py'), env: test_env, suite: ['kit', 'outside'], timeout: 300)
