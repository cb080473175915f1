# The tests build these against the other MPIs. Here they come under the build's warnings.
hdf5 = dependency('hdf5-mpich', required: false, include_type: 'system')
if mpich.found()
  static_library(
    'other_clients',
    'classes.cpp',
    hdf5.found() ? 'hdf5_client.c' : [],
    dependencies: [mpich_header, hdf5.partial_dependency(compile_args: true)],
  )
endif

foreach name : ['clients', 'languages', 'manners']
  test(
    'replace-' + name,
    pytest,
    args: files(f'test_@name@.py'),
    env: test_env,
    suite: ['mpi', 'outside'],
    timeout: 600,
  )
endforeach
