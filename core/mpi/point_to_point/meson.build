mpi_tables += files('functions.table')
mpi_sources += files('completion.cpp', 'messages.cpp', 'request.cpp', 'send_buffer.cpp')
