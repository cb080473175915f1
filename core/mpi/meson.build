# Each chapter of the standard adds its own files to these lists.
mpi_tables = []
mpi_sources = [] # Compiled once for each ABI.
mpi_engine_sources = [] # What does not depend on mpi.h is compiled once for all.

subdir('base')
foreach chapter : [
  'point_to_point',
  'partitioned',
  'datatypes',
  'collectives',
  'communicators',
  'topologies',
  'environment',
  'info',
  'processes',
  'sessions',
  'one_sided',
  'external',
  'io',
  'tools',
  'bindings',
  'removed',
  'extensions',
]
  subdir(chapter)
endforeach

mpi_engine_lib = static_library(
  'mpi_engine',
  mpi_engine_sources,
  dependencies: weft.partial_dependency(includes: true),
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)
mpi_engine = declare_dependency(link_with: mpi_engine_lib, include_directories: '.', dependencies: weft)

gfortran = find_program('gfortran', required: false, version: '>= 8')
summary('Fortran', gfortran.found() ? 'yes' : 'no (needs gfortran)', section: 'MPI')

subdir('generator')
subdir('include')

mpi_library = {
  # Calls into libweft skip the PLT.
  'cpp_args': ['-fno-plt'],
  'cpp_pch': '../standard.hpp',
  'link_with': mpi_engine_lib,
  # dlclose leaves it loaded, since an exit handler may still call it.
  'link_args': [
    own_runtime,
    '-Wl,-z,nodelete',
    '-Wl,--version-script=' + meson.current_source_dir() / 'abi/exports.map',
  ],
  'link_depends': 'abi/exports.map',
  'gnu_symbol_visibility': 'inlineshidden',
  'install': true,
}

dl = dependency('dl')
standard_abi = declare_dependency(compile_args: '-DWEFT_STANDARD_ABI')
libmpi_abi = shared_library(
  'mpi_abi',
  mpi_sources,
  'fortran/sentinels.cpp',
  version: '1.0.0',
  dependencies: [weft, threads, dl, standard_abi],
  install_rpath: '$ORIGIN',
  kwargs: mpi_library,
)
weft_mpi = declare_dependency(link_with: libmpi_abi, include_directories: mpi_headers)
layout += {
  libdir / 'libmpi_abi.so': libmpi_abi.full_path(),
  libdir / 'libmpi_abi.so.1': libmpi_abi.full_path(),
}

mpi_libraries = [libmpi_abi]

fortran_sources = files('fortran/arguments.cpp', 'fortran/callbacks.cpp', 'fortran/entries.cpp')
if gfortran.found()
  libweft_fortran = shared_library(
    'weft_fortran',
    fortran_sources,
    'fortran/section.cpp',
    fortran_modules[0],
    version: '1.0.0',
    dependencies: [weft_mpi, weft.partial_dependency(includes: true), standard_abi],
    install_rpath: '$ORIGIN',
    kwargs: mpi_library,
  )
  mpi_libraries += libweft_fortran
  layout += {
    libdir / 'libweft_fortran.so': libweft_fortran.full_path(),
    libdir / 'libweft_fortran.so.1': libweft_fortran.full_path(),
  }
endif

mpich = dependency('mpich', required: false, include_type: 'system')
summary('MPICH ABI', mpich.found() ? 'yes' : 'no (needs libmpich-dev)', section: 'MPI')
if mpich.found()
  mpich_header = declare_dependency(
    dependencies: mpich.partial_dependency(compile_args: true),
    compile_args: '-DWEFT_MPICH_ABI',
  )
  mpich_dir = libdir / 'weft' / 'mpich'
  libmpi = shared_library(
    'mpi',
    mpi_sources,
    'abi/mpich_variables.c',
    soversion: '12',
    dependencies: [weft, threads, dl, mpich_header],
    build_rpath: '$ORIGIN/../..',
    install_rpath: '$ORIGIN/../..',
    install_dir: mpich_dir,
    kwargs: mpi_library,
  )
  mpi_libraries += libmpi
  install_symlink('libmpich.so.12', pointing_to: 'libmpi.so.12', install_dir: mpich_dir)
  layout += {mpich_dir / 'libmpi.so.12': libmpi.full_path(), mpich_dir / 'libmpich.so.12': libmpi.full_path()}
endif

openmpi = dependency('ompi-c', version: ['>= 4', '< 6'], required: false, include_type: 'system')
summary('Open MPI ABI', openmpi.found() ? 'yes' : 'no (needs libopenmpi-dev)', section: 'MPI')
if openmpi.found()
  openmpi_header = declare_dependency(
    dependencies: openmpi.partial_dependency(compile_args: true),
    compile_args: '-DWEFT_OPENMPI_ABI',
  )
  openmpi_dir = libdir / 'weft' / 'openmpi'
  libmpi_openmpi = shared_library(
    'libmpi.so',
    mpi_sources,
    fortran_sources,
    'abi/openmpi_cxx.cpp',
    'abi/openmpi_objects.cpp',
    'fortran/sentinels.cpp',
    # Meson would give a second libmpi the name of the first.
    name_prefix: '',
    name_suffix: '40',
    dependencies: [weft, threads, dl, openmpi_header],
    build_rpath: '$ORIGIN/../..',
    install_rpath: '$ORIGIN/../..',
    install_dir: openmpi_dir,
    kwargs: mpi_library,
  )
  mpi_libraries += libmpi_openmpi
  install_symlink('libmpi_mpifh.so.40', pointing_to: 'libmpi.so.40', install_dir: openmpi_dir)
  foreach name : ['libmpi.so.40', 'libmpi_mpifh.so.40']
    layout += {openmpi_dir / name: libmpi_openmpi.full_path()}
  endforeach
endif

replace_mpi = shared_module(
  'replace-mpi',
  'abi/replace.c',
  name_prefix: '',
  dependencies: dl,
  # It is loaded into programs that have no sanitizer.
  override_options: ['b_sanitize=none'],
  install_dir: libdir / 'weft',
  install: true,
)
layout += {libdir / 'weft' / 'replace-mpi.so': replace_mpi.full_path()}

# A wrapper takes the folder above its own for the prefix, so these are not made in wrappers/.
wrappers = {
  'weftcc': {'language': 'C', 'compiler': 'cc', 'variables': 'WEFTCC_CC MPICH_CC OMPI_CC'},
  'weftc++': {'language': 'C++', 'compiler': 'c++', 'variables': 'WEFTCC_CXX MPICH_CXX OMPI_CXX'},
}
if gfortran.found()
  wrappers += {
    'weftfort': {
      'language': 'Fortran',
      'compiler': 'gfortran',
      'variables': 'WEFTCC_FC MPICH_FC MPICH_F90 MPICH_F77 OMPI_FC OMPI_F77',
    },
  }
endif
foreach name, values : wrappers
  configure_file(
    input: 'wrappers/weftcc.in',
    output: name,
    configuration: pc_values + values,
    install_dir: bindir,
  )
  layout += {bindir / name: meson.current_build_dir() / name}
endforeach

subdir('wrappers')

# `ninja mpi` builds this folder.
alias_target('mpi', mpi_libraries, replace_mpi)
