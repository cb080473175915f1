executable(
  'messages',
  'handles.cpp',
  'matching.cpp',
  'ring_test.cpp',
  'transfer.cpp',
  'windows.cpp',
  'wrapper.cpp',
  dependencies: [job_test, plugin_headers],
  override_options: test_options,
)
executable('background', 'background.c', dependencies: [weft, threads], override_options: test_options)
executable('window_faults', 'window_faults.c', dependencies: weft, override_options: test_options)
executable('lifecycle', 'lifecycle.c', dependencies: [weft, threads], override_options: test_options)
executable(
  'crowd',
  'crowd.cpp',
  link_with: weft_core,
  dependencies: [weft_loader, threads],
  override_options: test_options,
)

# The tests compile their own variants. This one puts the source under the build's warnings.
shared_module('idle_plugin', 'idle_plugin.c', dependencies: plugin_headers)

foreach name, suites : {
  'messages': [],
  'background': ['threads'],
  'windows': [],
  'bad_input': [],
  'boundaries': ['outside'],
  'huge': ['outside'],
}
  test(
    name,
    pytest,
    args: files(f'test_@name@.py'),
    env: test_env,
    suite: ['core'] + suites,
    timeout: 600,
  )
endforeach
