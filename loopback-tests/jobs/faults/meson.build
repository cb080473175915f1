executable('puppet', 'puppet.c', dependencies: weft, override_options: test_options)
executable('soak', 'soak.c', dependencies: weft)
executable(
  'threads_test',
  'threads_test.cpp',
  dependencies: [job_test, dependency('threads')],
  override_options: test_options,
)

foreach name : ['confinement', 'deaths', 'diagnosis', 'floods', 'soak', 'threads']
  test(
    name,
    pytest,
    args: files('test_@0@.py'.format(name)),
    env: test_env,
    suite: name == 'threads' ? ['faults', 'threads'] : 'faults',
    timeout: 600,
  )
endforeach
