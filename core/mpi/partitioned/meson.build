mpi_tables += files('functions.table')
