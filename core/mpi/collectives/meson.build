mpi_tables += files('functions.table')
mpi_sources += files('collective.cpp', 'movement.cpp', 'op.cpp', 'reduction.cpp', 'varying.cpp')
