mpi_tables += files('functions.table')
mpi_sources += files('removed.cpp')
