executable('scenario', 'scenario.c', dependencies: [weft, dependency('dl')])

if plugins.has_key('transport-openib') and plugins.has_key('transport-libfabric')
  executable('stranger', 'stranger.c', dependencies: dependency('libibverbs'), c_args: '-D_GNU_SOURCE')

  test(
    'rdma-host',
    pytest,
    args: files('test_host.py'),
    env: test_env,
    suite: ['rdma', 'outside'],
    timeout: 600,
  )

  # Emulation wants both cores, and the adapters' retry timers run in real time.
  test(
    'rdma-guest',
    pytest,
    args: files('test_guest.py'),
    env: test_env,
    suite: ['rdma', 'outside'],
    timeout: 1000,
    is_parallel: false,
  )
endif
