mpi_engine_sources += files('handle_table.cpp')
