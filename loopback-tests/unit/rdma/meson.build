if plugins.has_key('transport-openib') or plugins.has_key('transport-libfabric')
  test(
    'registrations-unit',
    executable(
      'registrations_test',
      'registrations_test.cpp',
      dependencies: [
        plugin_headers,
        gtest_main,
        dependency('hwloc').partial_dependency(compile_args: true),
        dependency('threads'),
      ],
      override_options: test_options,
    ),
    env: test_env,
    suite: 'rdma',
    timeout: 120,
  )
endif

foreach name, sources : {
  'openib': ['openib_ports_test.cpp', 'openib_wireup_test.cpp'],
  'libfabric': ['libfabric_wire_test.cpp'],
}
  if not plugins.has_key('transport-' + name)
    continue
  endif
  project = plugins['transport-' + name]
  test(
    name + '-unit',
    executable(
      name + '_test',
      sources,
      dependencies: [project.get_variable('internals'), plugin_headers, gtest_main, rapidcheck],
      override_options: test_options,
    ),
    env: test_env,
    suite: 'rdma',
    timeout: 120,
  )

  if get_option('fuzzers')
    executable(
      'fuzz_' + name,
      'fuzz_@0@.cpp'.format(name),
      dependencies: [project.get_variable('pure_sources'), plugin_headers],
      cpp_args: fuzzing,
      link_args: fuzzing,
    )
  endif
endforeach
