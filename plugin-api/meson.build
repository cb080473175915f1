plugin_subdir = libdir / 'weft' / 'plugins'

# For code that hosts or tests plugins.
plugin_headers = declare_dependency(include_directories: 'include')

# libltdl binds lazily, so an undefined symbol would load and crash later.
bind_now = ['-Wl,-z,now', '-Wl,-z,defs']

# What is loaded into a program brings its own parts of libstdc++ and fmt, hidden. A shared copy would take
# the place of a newer one that the program loads later. Sanitizers need to intercept the shared one.
own_runtime = []
if get_option('b_sanitize') == 'none'
  own_runtime = ['-static-libstdc++', '-Wl,--exclude-libs,libstdc++.a:libown_fmt.a', '-Wl,--gc-sections']
  own_runtime += '-Wl,-u,__cxa_pure_virtual' # Code refers to it weakly, which takes nothing from an archive.
  fmt_headers = dependency('fmt', method: 'pkg-config').partial_dependency(compile_args: true)
  own_fmt = static_library('own_fmt', 'own_fmt.cpp', cpp_args: '-fno-inline', dependencies: fmt_headers, pic: true)
  meson.override_dependency('fmt', declare_dependency(link_with: own_fmt, dependencies: fmt_headers))
endif

meson.override_dependency(
  'weft-plugin-api',
  declare_dependency(
    dependencies: plugin_headers,
    link_args: bind_now + own_runtime + ['-Wl,--version-script=' + meson.current_source_dir() / 'plugin.map'],
    variables: {'plugindir': plugin_subdir},
  ),
)

install_subdir('include/weft', install_dir: get_option('includedir'))
foreach template : ['template', 'template-modex', 'template-coll']
  install_subdir(template, install_dir: get_option('datadir') / 'weft')
endforeach
install_data('plugin.map', install_dir: get_option('datadir') / 'weft')

# The .pc files name the prefix relative to themselves.
pc_prefix = '${pcfiledir}/..'
foreach _ : libdir.split('/')
  pc_prefix = pc_prefix / '..'
endforeach
pc_values = {
  'prefix': pc_prefix,
  'libdir': libdir,
  'includedir': get_option('includedir'),
  'datadir': get_option('datadir'),
  'version': meson.project_version(),
}
configure_file(
  input: 'weft-plugin-api.pc.in',
  output: '@BASENAME@',
  configuration: pc_values,
  install_dir: libdir / 'pkgconfig',
)
