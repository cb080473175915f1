
executable('call_cost', 'call_cost.c', dependencies: weft_mpi)
executable('instructions', 'instructions.c', dependencies: weft_mpi)
executable('many', 'many.c', dependencies: weft_mpi)
executable('rdma_cases', 'rdma_cases.c', dependencies: weft)

weft_bench = executable(
  'weft-bench',
  'background.cpp',
  'floor.c',
  'loops.cpp',
  'weft_bench.cpp',
  dependencies: [weft, weft_mpi, fmt, dependency('benchmark')],
  implicit_include_directories: false,  # The script `compare` would hide <compare>.
  install: true,
  install_rpath: install_rpath,
)
layout += {bindir / 'weft-bench': weft_bench.full_path()}

# It counts memory with an allocator of its own, as sanitizers do.
if get_option('b_sanitize') == 'none'
  subdir('simulation')
endif
