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
  launcher_fuzzing = ['-fsanitize=fuzzer,address,undefined']
  launcher_fuzzed = static_library(
    'launcher_fuzzed',
    launcher_pure_sources,
    dependencies: launcher_headers,
    cpp_args: launcher_fuzzing,
  )
  foreach target : ['channel', 'hang_report', 'hostfile', 'node_list', 'pmi']
    executable(
      'fuzz_' + target,
      f'fuzz_@target@.cpp',
      link_with: launcher_fuzzed,
      dependencies: launcher_headers,
      cpp_args: launcher_fuzzing,
      link_args: launcher_fuzzing,
    )
  endforeach
endif
