test(
  'fortran',
  pytest,
  args: files('test_fortran.py'),
  env: test_env,
  suite: ['mpi', 'outside'],
  timeout: 300,
)
