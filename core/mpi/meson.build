# What does not depend on mpi.h is compiled once, for both ABIs.
mpi_engine_lib = static_library(
  'mpi_engine',
  'dims.cpp',
  'handle_table.cpp',
  'layout.cpp',
  'layout_copy.cpp',
  'layout_external.cpp',
  'names.cpp',
  'wide_reductions.cpp',
  dependencies: weft.partial_dependency(includes: true),
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)
mpi_engine = declare_dependency(link_with: mpi_engine_lib, include_directories: '.', dependencies: weft)

mpi_sources = files(
  'attribute.cpp',
  'comm.cpp',
  'conversion.cpp',
  'dynamic.cpp',
  'environment.cpp',
  'error.cpp',
  'group.cpp',
  'info.cpp',
  'topology.cpp',
  'datatype.cpp',
  'derived_types.cpp',
  'predefined_types.cpp',
  'completion.cpp',
  'point_to_point.cpp',
  'request.cpp',
  'send_buffer.cpp',
  'collective.cpp',
  'movement.cpp',
  'neighborhood.cpp',
  'op.cpp',
  'reduction.cpp',
  'unsupported.cpp',
)
mpi_library = {
  # Calls into libweft skip the PLT.
  'cpp_args': ['-fno-plt'],
  'cpp_pch': '../standard.hpp',
  'link_with': mpi_engine_lib,
  'link_args': '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  'link_depends': 'exports.map',
  'gnu_symbol_visibility': 'inlineshidden',
  'install': true,
}

libmpi_abi = shared_library(
  'mpi_abi',
  mpi_sources,
  version: '1.0.0',
  dependencies: [weft, threads],
  install_rpath: '$ORIGIN',
  kwargs: mpi_library,
)
weft_mpi = declare_dependency(link_with: libmpi_abi, include_directories: 'include')
mpi_includedir = get_option('includedir') / 'weft' / 'mpi'
install_subdir('include', strip_directory: true, install_dir: mpi_includedir)
layout += {
  libdir / 'libmpi_abi.so': libmpi_abi.full_path(),
  libdir / 'libmpi_abi.so.1': libmpi_abi.full_path(),
  mpi_includedir: meson.current_source_dir() / 'include',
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
    'mpich_extras.c',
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
  'replace.c',
  name_prefix: '',
  dependencies: dependency('dl'),
  # It is loaded into programs that have no sanitizer.
  override_options: ['b_sanitize=none'],
  install_dir: libdir / 'weft',
  install: true,
)
layout += {libdir / 'weft' / 'replace-mpi.so': replace_mpi.full_path()}

foreach name, values : {
  'weftcc': {'language': 'C', 'compiler': 'cc', 'variable': 'WEFTCC_CC'},
  'weftc++': {'language': 'C++', 'compiler': 'c++', 'variable': 'WEFTCC_CXX'},
}
  configure_file(input: 'weftcc.in', output: name, configuration: pc_values + values, install_dir: bindir)
  layout += {bindir / name: meson.current_build_dir() / name}
endforeach

# MPI's usual names have a folder of their own, so that they hide a system MPI only when asked to.
mpi_bindir = libdir / 'weft' / 'bin'
to_prefix = '..'
foreach _ : (libdir / 'weft').split('/')
  to_prefix = to_prefix / '..'
endforeach
foreach name, tool : {
  'mpicc': 'weftcc',
  'mpicxx': 'weftc++',
  'mpic++': 'weftc++',
  # Meson tries this name too, and takes whichever wrapper has the highest version.
  'mpiCC': 'weftc++',
  'mpiexec': 'weftrun',
  'mpirun': 'weftrun',
}
  install_symlink(name, pointing_to: to_prefix / bindir / tool, install_dir: mpi_bindir)
  layout += {mpi_bindir / name: to_prefix / bindir / tool}
endforeach

configure_file(
  input: 'weft-mpi.pc.in',
  output: '@BASENAME@',
  configuration: pc_values,
  install_dir: libdir / 'pkgconfig',
)
layout += {libdir / 'pkgconfig' / 'weft-mpi.pc': meson.current_build_dir() / 'weft-mpi.pc'}
