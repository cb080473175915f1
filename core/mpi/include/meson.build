# This folder's twin in the build folder has all the headers, as an install does.
mpi_includedir = get_option('includedir') / 'weft' / 'mpi'
foreach header : ['mpi.h', 'mpi-ext.h', 'weft_mpi_extensions.h', 'weft_mpi_unsupported.h']
  configure_file(input: header, output: header, copy: true, install_dir: mpi_includedir)
endforeach
install_headers(meson.current_build_dir() / 'weft_mpi_functions.h', install_dir: mpi_includedir)
mpi_headers = include_directories('.')
layout += {mpi_includedir: meson.current_build_dir()}

if gfortran.found()
  install_headers(meson.current_build_dir() / 'mpif.h', install_dir: mpi_includedir)
  configure_file(output: 'mpif-ext.h', capture: true, command: ['echo', '! mpif.h has the MPIX_ names.'], install_dir: mpi_includedir)
  fortran_modules = custom_target(
    'fortran_modules',
    input: configure_file(output: 'weft_mpi.f90', capture: true, command: ['cat', meson.current_build_dir() / 'modules.f90']),
    output: ['modules.o', 'mpi.mod', 'mpi_f08.mod', 'weft_mpi_types.mod', 'mpi_ext.mod', 'mpi_f08_ext.mod'],
    command: [gfortran, '-c', '-O2', '-fPIC', '-J@OUTDIR@', '@INPUT@', '-o', '@OUTPUT0@'],
    install: true,
    install_dir: [false, mpi_includedir, mpi_includedir, mpi_includedir, mpi_includedir, mpi_includedir],
  )
endif
