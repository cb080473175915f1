# MPI's usual names have a folder of their own, so that they hide a system MPI only when asked to.
mpi_bindir = libdir / 'weft' / 'bin'
to_prefix = '..'
foreach _ : (libdir / 'weft').split('/')
  to_prefix = to_prefix / '..'
endforeach
mpi_names = {
  'mpicc': 'weftcc',
  'mpicxx': 'weftc++',
  'mpic++': 'weftc++',
  # Meson tries this name too, and takes whichever wrapper has the highest version.
  'mpiCC': 'weftc++',
  'mpiexec': 'weftrun',
  'mpirun': 'weftrun',
}
if gfortran.found()
  mpi_names += {'mpifort': 'weftfort', 'mpif90': 'weftfort', 'mpif77': 'weftfort'}
endif
foreach name, tool : mpi_names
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
