mpi_tables += files('functions.table')
mpi_sources += files('neighborhood.cpp', 'topology.cpp')
mpi_engine_sources += files('dims.cpp')
