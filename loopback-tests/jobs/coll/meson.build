executable(
  'collectives',
  'answers.cpp',
  'costs.cpp',
  'limits.cpp',
  'rounding.cpp',
  dependencies: job_test,
  override_options: test_options,
)

executable('mismatch', 'mismatch.c', dependencies: weft)

foreach name : ['algorithms', 'costs', 'huge', 'mismatch', 'mixing', 'rounding']
  test(
    f'coll-@name@',
    pytest,
    args: files(f'test_@name@.py'),
    env: test_env,
    suite: name == 'huge' ? ['coll', 'outside'] : 'coll',
    timeout: 600,
  )
endforeach
