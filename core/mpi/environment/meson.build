mpi_tables += files('functions.table')
mpi_sources += files('environment.cpp', 'error.cpp', 'memory.cpp')
