mpi_tables += files('functions.table')
mpi_sources += files('abi_queries.cpp', 'conversion.cpp', 'languages.cpp')
