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

subdir('generator')
subdir('include')

mpi_library = {
  # Calls into libweft skip the PLT.
  'cpp_args': ['-fno-plt'],
  'cpp_pch': '../standard.hpp',
  'link_with': mpi_engine_lib,
  # dlclose leaves it loaded, since an exit handler may still call it.
  'link_args': ['-Wl,-z,nodelete', '-Wl,--version-script=' + meson.current_source_dir() / 'abi/exports.map'],
  'link_depends': 'abi/exports.map',
  'gnu_symbol_visibility': 'inlineshidden',
  'install': true,
}

libmpi_abi = shared_library(
  'mpi_abi',
  mpi_sources,
  version: '1.0.0',
  dependencies: [weft, threads, declare_dependency(compile_args: '-DWEFT_STANDARD_ABI')],
  install_rpath: '$ORIGIN',
  kwargs: mpi_library,
)
weft_mpi = declare_dependency(link_with: libmpi_abi, include_directories: mpi_headers)
layout += {
  libdir / 'libmpi_abi.so': libmpi_abi.full_path(),
  libdir / 'libmpi_abi.so.1': libmpi_abi.full_path(),
}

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
    'abi/mpich_extras.c',
    soversion: '12',
    dependencies: [weft, threads, mpich_header],
    build_rpath: '$ORIGIN/../..',
    install_rpath: '$ORIGIN/../..',
    install_dir: mpich_dir,
    kwargs: mpi_library,
  )
  install_symlink('libmpich.so.12', pointing_to: 'libmpi.so.12', install_dir: mpich_dir)
  layout += {mpich_dir / 'libmpi.so.12': libmpi.full_path(), mpich_dir / 'libmpich.so.12': libmpi.full_path()}
endif

replace_mpi = shared_module(
  'replace-mpi',
  'abi/replace.c',
  name_prefix: '',
  dependencies: dependency('dl'),
  # It is loaded into programs that have no sanitizer.
  override_options: ['b_sanitize=none'],
  install_dir: libdir / 'weft',
  install: true,
)
layout += {libdir / 'weft' / 'replace-mpi.so': replace_mpi.full_path()}

# A wrapper takes the folder above its own for the prefix, so these are not made in wrappers/.
foreach name, values : {
  'weftcc': {'language': 'C', 'compiler': 'cc', 'variable': 'WEFTCC_CC'},
  'weftc++': {'language': 'C++', 'compiler': 'c++', 'variable': 'WEFTCC_CXX'},
}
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
alias_target('mpi', mpich.found() ? [libmpi_abi, libmpi, replace_mpi] : [libmpi_abi, replace_mpi])
