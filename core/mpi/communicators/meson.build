mpi_tables += files('functions.table')
mpi_sources += files('attribute.cpp', 'comm.cpp', 'group.cpp')
