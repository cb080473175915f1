test(
  'mpi-layout',
  executable('layout_test', 'layout_test.cpp', dependencies: [mpi_engine, gtest_main], override_options: test_options),
  suite: 'mpi',
  timeout: 120,
)
