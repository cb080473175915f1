# It runs as Meson configures, so that the headers are there for any tool, before anything is built.
# Meson configures again when a file that is named here changes.
foreach module : [
  'c_binding.py',
  'constants.py',
  'fortran_entries.py',
  'fortran_interfaces.py',
  'fortran_names.py',
  'kinds.py',
  'table.py',
]
  fs.read(module)
endforeach
run_command(
  find_program('python3'),
  '-B',
  files('generate.py'),
  fs.parent(meson.current_build_dir()),
  files('../include/mpi.h'),
  mpi_tables,
  check: true,
)
