# In a folder of its own, since jobs load every plugin that lies beside the template.
shared_module(
  'weft_transport_udp',
  'device.c',
  'links.c',
  'stream.c',
  name_prefix: '',
  c_args: '-D_GNU_SOURCE',
  dependencies: plugin_api,
  override_options: test_options,
)
