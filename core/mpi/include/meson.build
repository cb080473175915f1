# This folder's twin in the build folder has all the headers, as an install does.
mpi_includedir = get_option('includedir') / 'weft' / 'mpi'
configure_file(input: 'mpi.h', output: 'mpi.h', copy: true, install_dir: mpi_includedir)
foreach generated : ['weft_mpi_functions.h', 'weft_mpi_unsupported.h']
  install_headers(meson.current_build_dir() / generated, install_dir: mpi_includedir)
endforeach
mpi_headers = include_directories('.')
layout += {mpi_includedir: meson.current_build_dir()}
