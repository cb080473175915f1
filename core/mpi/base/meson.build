mpi_sources += files('unsupported.cpp')
mpi_engine_sources += files('handle_table.cpp')
