project(
  'weft',
  'c',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  subproject_dir: 'plugins',
  default_options: [
    'c_std=c11',
    'cpp_std=c++20',
    'debug=false',
    'b_ndebug=true',
    'optimization=2',
    'warning_level=3',
    'libdir=lib',
    'sysconfdir=etc',
  ],
)

fs = import('fs')
cc = meson.get_compiler('c')
cxx = meson.get_compiler('cpp')
libdir = get_option('libdir')
bindir = get_option('bindir')

# An install can be moved, so its parts find each other by relative paths.
install_rpath = '$ORIGIN/..' / libdir

# Maps a path under the prefix to the built file. See the end of this file.
layout = {}

subdir('plugin-api')

plugins = {}
foreach name, required : {
  'transport-self': true,
  'transport-sm': true,
  'transport-tcp': true,
  'transport-openib': false,
  'transport-libfabric': false,
  'modex-single': true,
  'modex-pmi': true,
  'modex-pmix': false,
  'modex-hier': true,
  'coll-basic': true,
  'coll-tuned': true,
  'coll-sm': true,
  'coll-hier': true,
  'coll-inter': true,
}
  project = subproject(name, required: required)
  if project.found()
    plugins += {name: project}
    file = project.get_variable('plugin').full_path()
    layout += {plugin_subdir / fs.name(file): file}
  endif
endforeach

subdir('core')
subdir('bench')
subdir('loopback-tests')
subdir('docs')

# Links give core/ in the build folder the shape of an installed prefix, so that Weft runs from there.
foreach path, file : layout
  link = meson.project_build_root() / 'core' / path
  if link != file
    run_command('mkdir', '-p', fs.parent(link), check: true)
    run_command('ln', '-sfn', file, link, check: true)
  endif
endforeach
