mpi_tables += files('functions.table')
mpi_sources += files('dynamic.cpp', 'runtime.cpp', 'world.cpp')
mpi_engine_sources += files('names.cpp')
