scenario_sources = files(
  'checks.c',
  'collectives.c',
  'communicators.c',
  'datatypes.c',
  'environment.c',
  'errors.c',
  'extensions.c',
  'file_model.c',
  'files.c',
  'many.c',
  'messages.c',
  'partitioned.c',
  'processes.c',
  'progress.c',
  'scenario.c',
  'threads.c',
  'windows.c',
)
foreach name, sources : {
  'scenarios': scenario_sources,
  'sessions': files('checks.c', 'sessions.c', 'tools.c'),
  'recovery': files('recovery.c'),
}
  executable(name, sources, dependencies: [weft_mpi, threads], override_options: test_options)
  if mpich.found()
    executable(
      name + '_mpich',
      sources,
      # GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short.
      c_args: cc.get_supported_arguments('-Wno-stringop-overflow'),
      dependencies: [mpich_header, threads],
      link_with: libmpi,
      override_options: test_options,
    )
  endif
endforeach

executable('uneven', 'uneven.c', dependencies: weft_mpi, override_options: test_options)
executable('file_job', 'checks.c', 'file_job.c', dependencies: weft_mpi, override_options: test_options)
shared_module('file_spy', 'file_spy.c', name_prefix: '', override_options: test_options + 'b_sanitize=none')

executable('exits', 'exits.c', dependencies: [weft_mpi, threads], override_options: test_options)
executable('exits_host', 'exits_host.c', dependencies: dependency('dl'), override_options: test_options)
foreach name, mpi : {'exits_linked': weft_mpi, 'exits_unlinked': weft_mpi.partial_dependency(includes: true)}
  shared_module(name, 'exits.c', name_prefix: '', dependencies: [mpi, threads], override_options: test_options)
endforeach

foreach name : ['scenarios', 'sessions', 'exits', 'profile', 'recovery', 'coverage']
  test('mpi-' + name, pytest, args: files(f'test_@name@.py'), env: test_env, suite: 'mpi', timeout: 300)
endforeach
test('mpi-threads', pytest, args: files('test_threads.py'), env: test_env, suite: ['mpi', 'threads'], timeout: 300)
foreach name : ['abi', 'building', 'files']
  test('mpi-' + name, pytest, args: files(f'test_@name@.py'), env: test_env, suite: ['mpi', 'outside'], timeout: 600)
endforeach
