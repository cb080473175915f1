mpi_tables += files('functions.table')
mpi_sources += files('extensions.cpp', 'recovery.cpp')
