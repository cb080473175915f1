sm_internals = plugins['transport-sm'].get_variable('internals')

test(
  'core-unit',
  executable(
    'core_test',
    'cards_test.cpp',
    'matching_test.cpp',
    'ring_test.cpp',
    link_with: pure_lib,
    dependencies: [weft_loader, sm_internals, gtest_main, rapidcheck],
    override_options: test_options,
  ),
  env: test_env,
  suite: 'core',
  timeout: 120,
)

test('sleep-model', pytest, args: files('test_sleep_model.py'), env: test_env, suite: ['core', 'outside'], timeout: 120)

if get_option('fuzzers')
  foreach target : ['records', 'ring']
    executable(
      'fuzz_' + target,
      f'fuzz_@target@.cpp',
      pure_sources,
      dependencies: [weft_loader, sm_internals],
      cpp_args: fuzzing,
      link_args: fuzzing,
    )
  endforeach
endif
