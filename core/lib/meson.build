ltdl = cxx.find_library('ltdl', has_headers: 'ltdl.h')

# Finds, loads and configures plugins. The tools use it too, so that they see what a job would.
loader_dependencies = [plugin_headers, base_headers, fmt, ltdl, sodium, dependency('dl')]
weft_loader = declare_dependency(
  link_with: static_library(
    'weft_loader',
    'base/error.cpp',
    'base/hash.cpp',
    'base/machine.cpp',
    'base/settings.cpp',
    'base/text.cpp',
    'base/values.cpp',
    'plugins/catalog.cpp',
    'plugins/loader.cpp',
    'plugins/services.cpp',
    'plugins/shared_object.cpp',
    include_directories: '../include',
    dependencies: loader_dependencies,
    gnu_symbol_visibility: 'inlineshidden',
    pic: true,
  ),
  include_directories: ['.', '../include'],
  dependencies: loader_dependencies,
)

subdir('coll/reduce')

# What parses without I/O, apart so that a fuzzer can have it alone.
pure_sources = files(
  'dynamic/port_name.cpp',
  'messages/terms.cpp',
  'peers/card.cpp',
  'peers/replay_log.cpp',
  'peers/routes.cpp',
  'recovery/vote.cpp',
)

weft_sources = files(
  'api/collectives.cpp',
  'api/communicators.cpp',
  'api/introspection.cpp',
  'api/job.cpp',
  'api/messages.cpp',
  'api/recovery.cpp',
  'api/requests.cpp',
  'api/windows.cpp',
  'coll/agreement.cpp',
  'coll/bell.cpp',
  'coll/call.cpp',
  'coll/collectives.cpp',
  'coll/exchange.cpp',
  'coll/inquiry.cpp',
  'coll/placement.cpp',
  'coll/roster.cpp',
  'coll/services.cpp',
  'coll/sharing.cpp',
  'coll/sizes.cpp',
  'coll/split.cpp',
  'coll/team.cpp',
  'communicators/comm.cpp',
  'communicators/group.cpp',
  'communicators/registry.cpp',
  'diagnosis/choices.cpp',
  'diagnosis/hang.cpp',
  'diagnosis/profile.cpp',
  'diagnosis/profile_report.cpp',
  'dynamic/join.cpp',
  'dynamic/ports.cpp',
  'dynamic/spawn.cpp',
  'messages/bulk.cpp',
  'messages/chain.cpp',
  'messages/channel.cpp',
  'messages/matcher.cpp',
  'messages/memory.cpp',
  'messages/messenger.cpp',
  'messages/receive.cpp',
  'messages/request.cpp',
  'messages/requests.cpp',
  'messages/send.cpp',
  'messages/tokens.cpp',
  'messages/withdraw.cpp',
  'messages/worker.cpp',
  'peers/control.cpp',
  'peers/device.cpp',
  'peers/dial.cpp',
  'peers/directory.cpp',
  'peers/failover.cpp',
  'peers/greeting.cpp',
  'peers/link.cpp',
  'peers/modex.cpp',
  'peers/network.cpp',
  'peers/peer.cpp',
  'peers/session.cpp',
  'process/job.cpp',
  'process/process.cpp',
  'progress/engine.cpp',
  'progress/lock.cpp',
  'progress/thread.cpp',
  'progress/wait.cpp',
  'progress/watchdog.cpp',
  'recovery/consensus.cpp',
  'recovery/recovery.cpp',
  'windows/adapters.cpp',
  'windows/allocation.cpp',
  'windows/atomics_mutex.cpp',
  'windows/server.cpp',
  'windows/stream.cpp',
  'windows/transfers.cpp',
  'windows/window.cpp',
  'windows/windows.cpp',
)
configure_file(
  input: 'diagnosis/profile_page.hpp.in',
  output: '@BASENAME@',
  configuration: {'page': fs.read('diagnosis/profile.html')},
)
version_flag = '-DWEFT_VERSION="@0@"'.format(meson.project_version())

# Tests link this to reach inside.
weft_core = static_library(
  'weft_core',
  pure_sources,
  weft_sources,
  cpp_args: [version_flag, '-fno-plt'],
  cpp_pch: '../standard.hpp',
  link_with: reduce_lib,
  dependencies: [weft_loader, threads, dependency('nlohmann_json')],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# It is never unloaded: its thread, its exit handler and its plugins outlast any dlclose.
libweft = shared_library(
  'weft',
  link_args: [
    own_runtime,
    '-Wl,--version-script=' + meson.current_source_dir() / 'libweft.map',
    '-Wl,-z,nodelete',
  ],
  link_depends: 'libweft.map',
  link_whole: weft_core,
  dependencies: [weft_loader, threads],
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
