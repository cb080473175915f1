sm_internals = plugins['transport-sm'].get_variable('internals')

test(
  'core-unit',
  executable(
    'core_test',
    'cards_test.cpp',
    'machine_test.cpp',
    'matching_test.cpp',
    'members_test.cpp',
    'ring_test.cpp',
    'single_copy_test.cpp',
    'vote_test.cpp',
    link_with: weft_core,
    dependencies: [weft_loader, sm_internals, gtest_main, rapidcheck],
    override_options: test_options,
  ),
  env: test_env,
  suite: 'core',
  timeout: 120,
)

test('models', pytest, args: files('test_models.py'), env: test_env, suite: ['core', 'outside'], timeout: 400)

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

  # It runs in a job of one process.
  needed = [plugins['transport-self'].get_variable('plugin'), plugins['modex-single'].get_variable('plugin')]
  executable(
    'fuzz_wire',
    'fuzz_wire.cpp',
    pure_sources,
    weft_sources,
    dependencies: [weft_loader, threads],
    link_with: reduce_lib,
    link_depends: needed,
    cpp_args: [fuzzing, version_flag, '-DPLUGIN_PATH="@0@"'.format(meson.project_build_root() / 'core' / plugin_subdir)],
    link_args: fuzzing,
  )
endif
