ltdl = cxx.find_library('ltdl', has_headers: 'ltdl.h')

# Finds, loads and configures plugins. The tools use it too, so that they see what a job would.
loader_dependencies = [plugin_headers, base_headers, fmt, ltdl, sodium, dependency('dl')]
weft_loader = declare_dependency(
  link_with: static_library(
    'weft_loader',
    'machine.cpp',
    'settings.cpp',
    'plugins/catalog.cpp',
    'plugins/loader.cpp',
    'plugins/parameters.cpp',
    'plugins/services.cpp',
    include_directories: '../include',
    dependencies: loader_dependencies,
    gnu_symbol_visibility: 'inlineshidden',
    pic: true,
  ),
  include_directories: ['.', '../include'],
  dependencies: loader_dependencies,
)

subdir('reduce')

# What decides or parses without I/O, apart so that unit tests and fuzzers can have it.
pure_sources = files(
  'dynamic/port_name.cpp',
  'messages/matcher.cpp',
  'messages/request.cpp',
  'messages/wire.cpp',
  'peers/card.cpp',
  'peers/routes.cpp',
)
pure_lib = static_library(
  'weft_pure',
  pure_sources,
  cpp_args: '-fno-plt',
  dependencies: weft_loader,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)

weft_sources = files(
  'api/collectives.cpp',
  'api/communicators.cpp',
  'api/job.cpp',
  'api/messages.cpp',
  'api/requests.cpp',
  'coll/agreement.cpp',
  'coll/bell.cpp',
  'coll/call.cpp',
  'coll/exchange.cpp',
  'coll/roster.cpp',
  'coll/services.cpp',
  'coll/team.cpp',
  'comm.cpp',
  'diagnosis/choices.cpp',
  'diagnosis/control.cpp',
  'diagnosis/hang.cpp',
  'dynamic/join.cpp',
  'dynamic/port.cpp',
  'dynamic/spawn.cpp',
  'failure.cpp',
  'job.cpp',
  'messages/bulk.cpp',
  'messages/memory.cpp',
  'messages/receive.cpp',
  'messages/send.cpp',
  'messages/tokens.cpp',
  'messages/withdraw.cpp',
  'modex.cpp',
  'peers/device.cpp',
  'peers/directory.cpp',
  'peers/peer.cpp',
  'progress.cpp',
)
version_flag = '-DWEFT_VERSION="@0@"'.format(meson.project_version())

libweft = shared_library(
  'weft',
  weft_sources,
  cpp_args: [version_flag, '-fno-plt'],
  cpp_pch: '../standard.hpp',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libweft.map',
  link_depends: 'libweft.map',
  link_with: [pure_lib, reduce_lib],
  dependencies: [weft_loader, threads],
  gnu_symbol_visibility: 'inlineshidden',
  version: meson.project_version(),
  install: true,
)
weft = declare_dependency(link_with: libweft, include_directories: '../include')

install_subdir('../include/weft', install_dir: get_option('includedir'))
configure_file(
  input: 'weft.pc.in',
  output: '@BASENAME@',
  configuration: pc_values,
  install_dir: libdir / 'pkgconfig',
)
