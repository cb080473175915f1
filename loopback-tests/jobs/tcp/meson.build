foreach name : ['across_hosts', 'one_host']
  test('tcp_' + name, pytest, args: files('test_@0@.py'.format(name)), env: test_env, suite: 'tcp', timeout: 600)
endforeach
