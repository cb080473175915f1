scenario_sources = files(
  'collectives.c',
  'communicators.c',
  'datatypes.c',
  'errors.c',
  'messages.c',
  'scenario.c',
)
executable('scenarios', scenario_sources, dependencies: [weft_mpi, threads], override_options: test_options)
if mpich.found()
  executable(
    'scenarios_mpich',
    scenario_sources,
    # GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short.
    c_args: cc.get_supported_arguments('-Wno-stringop-overflow'),
    dependencies: [mpich_header, threads],
    link_with: libmpi,
    override_options: test_options,
  )
endif

test('mpi-scenarios', pytest, args: files('test_scenarios.py'), env: test_env, suite: 'mpi', timeout: 300)
foreach name : ['abi', 'building', 'clients']
  test('mpi-' + name, pytest, args: files(f'test_@name@.py'), env: test_env, suite: ['mpi', 'outside'], timeout: 600)
endforeach
