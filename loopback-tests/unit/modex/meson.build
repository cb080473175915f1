if not (plugins.has_key('modex-pmi') and plugins.has_key('modex-hier'))
  subdir_done()
endif

parsers = {
  'pmi': [plugin_headers, plugins['modex-pmi'].get_variable('internals')],
  'hier': [plugin_headers, plugins['modex-hier'].get_variable('internals')],
}

test(
  'modex parsers',
  executable(
    'parsers_test',
    'parsers_test.cpp',
    dependencies: [gtest_main, parsers['pmi'], parsers['hier']],
    override_options: test_options,
  ),
  suite: 'modex',
  timeout: 60,
)

if get_option('fuzzers')
  foreach name, internals : parsers
    executable(
      'fuzz_' + name,
      'fuzz_@0@.cpp'.format(name),
      dependencies: internals,
      cpp_args: fuzzing,
      link_args: fuzzing,
    )
  endforeach
endif
