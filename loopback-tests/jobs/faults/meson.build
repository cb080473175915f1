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

# Alone, since files in transit count against all of a user's jobs.
test(
  'shortages',
  pytest,
  args: files('test_shortages.py'),
  env: test_env,
  suite: 'faults',
  is_parallel: false,
  priority: 1000,
  timeout: 600,
)
