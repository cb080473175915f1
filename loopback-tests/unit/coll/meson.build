coll_internals = [plugins['coll-hier'].get_variable('internals')]
coll_internals += plugins['coll-tuned'].get_variable('internals')
coll_internals += plugins['coll-sm'].get_variable('internals')

test(
  'coll-unit',
  executable(
    'coll_unit',
    'reductions.cpp',
    'shapes.cpp',
    include_directories: ['../../../core/include', '../../../core/lib'],
    link_with: reduce_lib,
    dependencies: [coll_internals, plugin_headers, gtest_main],
    override_options: test_options,
  ),
  suite: 'coll',
  timeout: 120,
)
