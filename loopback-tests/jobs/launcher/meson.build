foreach name : ['ring', 'stuck']
  executable(name, name + '.c', dependencies: weft, override_options: test_options)
endforeach

# The test builds this against the other MPIs. Here it comes under the build's warnings.
other_mpi = dependency('mpich', required: false)
if other_mpi.found()
  static_library(
    'other_mpi',
    'other_mpi.c',
    dependencies: other_mpi.partial_dependency(compile_args: true).as_system(),
  )
endif

foreach name, suites : {
  'plan': [],
  'running': [],
  'scripts': [],
  'slurm': [],
  'pmi': [],
  'hangs': [],
  'blame': [],
  'clusters': [],
  'other_mpis': ['outside'],
}
  test(
    'weftrun_' + name,
    pytest,
    args: files(f'test_@name@.py'),
    env: test_env,
    suite: ['launcher'] + suites,
    timeout: 600,
  )
endforeach
