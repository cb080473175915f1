mpi_tables += files('functions.table')
mpi_sources += files('control.cpp', 'performance.cpp', 'timing.cpp', 'tools.cpp')
