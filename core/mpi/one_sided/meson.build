mpi_tables += files('functions.table')
mpi_sources += files('access.cpp', 'epochs.cpp', 'win.cpp')
