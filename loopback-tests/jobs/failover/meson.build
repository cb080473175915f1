shared_module('weft_transport_plain', 'plain.c', name_prefix: '', dependencies: [plugin_headers, dependency('dl')])

foreach name : ['paths', 'plain', 'storm']
  test('failover-' + name, pytest, args: files(f'test_@name@.py'), env: test_env, suite: 'failover', timeout: 900)
endforeach
