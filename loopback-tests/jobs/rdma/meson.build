executable('scenario', 'scenario.c', dependencies: [weft, dependency('dl')])

if plugins.has_key('transport-openib') and plugins.has_key('transport-libfabric')
  executable('stranger', 'stranger.c', dependencies: dependency('libibverbs'), c_args: '-D_GNU_SOURCE')
  executable('relink', 'relink.cpp', dependencies: [plugin_headers, dependency('dl')], override_options: test_options)

  # The plugin finds what strict_verbs does not define in the real library, which that is linked with.
  foreach name, real : {
    'verbs': dependency('libibverbs'),
    'fabric': dependency('libfabric').partial_dependency(compile_args: true),
  }
    shared_module(
      'strict_' + name,
      'strict' / name + '.cpp',
      name_prefix: '',
      dependencies: [real, dependency('dl')],
      override_options: test_options,
    )
  endforeach

  test(
    'rdma-host',
    pytest,
    args: files('test_host.py', 'test_providers.py'),
    env: test_env,
    suite: ['rdma', 'outside'],
    timeout: 600,
  )

  # It takes as long as all the rest, so it starts first and runs beside them.
  test(
    'rdma-guest',
    pytest,
    args: files('test_guest.py'),
    env: test_env,
    suite: ['rdma', 'outside'],
    timeout: 1800,
    priority: 500,
  )
endif
