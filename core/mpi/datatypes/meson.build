mpi_tables += files('functions.table')
mpi_sources += files('datatype.cpp', 'derived_types.cpp', 'predefined_types.cpp')
mpi_engine_sources += files('layout.cpp', 'layout_copy.cpp', 'layout_external.cpp')
