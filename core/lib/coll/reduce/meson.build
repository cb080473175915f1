# A fused multiply-add would round differently from one CPU to the next.
reduce_lib = static_library(
  'weft_reduce',
  'builtin.cpp',
  'user.cpp',
  cpp_args: ['-fopenmp-simd', '-ffp-contract=off'] + cxx.get_supported_arguments('-Wno-pass-failed'),
  include_directories: ['../..', '../../../include'],
  dependencies: plugin_headers,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)
