test(
  'launcher',
  executable(
    'launcher_test',
    'channel_test.cpp',
    'hang_report_test.cpp',
    'placement_test.cpp',
    dependencies: [launcher_pure, gtest_main, rapidcheck],
    override_options: test_options,
  ),
  env: test_env,
  suite: 'launcher',
  timeout: 120,
)

if get_option('fuzzers')
  launcher_fuzzed = static_library(
    'launcher_fuzzed',
    launcher_pure_sources,
    dependencies: launcher_headers,
    cpp_args: fuzzing,
  )
  foreach target : ['channel', 'hang_report', 'hostfile', 'node_list', 'pmi']
    executable(
      'fuzz_' + target,
      f'fuzz_@target@.cpp',
      link_with: launcher_fuzzed,
      dependencies: launcher_headers,
      cpp_args: fuzzing,
      link_args: fuzzing,
    )
  endforeach
endif
