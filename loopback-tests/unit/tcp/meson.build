tcp_internals = [plugins['transport-tcp'].get_variable('internals'), dependency('libsodium')]

test(
  'tcp',
  executable(
    'tcp_test',
    'tcp_test.cpp',
    dependencies: [tcp_internals, gtest_main],
    override_options: test_options,
  ),
  suite: 'tcp',
  timeout: 120,
)

if get_option('fuzzers')
  foreach target : ['address', 'frames', 'handshake']
    executable(
      'fuzz_' + target,
      'fuzz_@0@.cpp'.format(target),
      dependencies: tcp_internals,
      cpp_args: fuzzing,
      link_args: fuzzing,
    )
  endforeach
endif
