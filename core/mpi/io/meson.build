mpi_tables += files('functions.table')
mpi_sources += files(
  'access.cpp',
  'file.cpp',
  'file_access.cpp',
  'representation.cpp',
  'storage.cpp',
  'two_phase.cpp',
  'view.cpp',
)
mpi_engine_sources += files('chunk.cpp')
