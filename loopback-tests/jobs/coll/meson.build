executable(
  'collectives',
  'answers.cpp',
  'costs.cpp',
  'limits.cpp',
  'rounding.cpp',
  dependencies: job_test,
  override_options: test_options,
)

foreach name : ['algorithms', 'costs', 'mixing', 'rounding']
  test(
    f'coll-@name@',
    pytest,
    args: files(f'test_@name@.py'),
    env: test_env,
    suite: 'coll',
    timeout: 600,
  )
endforeach
