# This folder's twin in the build folder has all the headers, as an install does.
mpi_includedir = get_option('includedir') / 'weft' / 'mpi'
foreach header : ['mpi.h', 'weft_mpi_unsupported.h']
  configure_file(input: header, output: header, copy: true, install_dir: mpi_includedir)
endforeach
install_headers(meson.current_build_dir() / 'weft_mpi_functions.h', install_dir: mpi_includedir)
mpi_headers = include_directories('.')
layout += {mpi_includedir: meson.current_build_dir()}
