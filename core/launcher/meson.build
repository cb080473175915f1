# The parts that only compute. Tests and fuzzers use them without starting a process.
launcher_pure_sources = files(
  'io/channel.cpp',
  'job/hang_report.cpp',
  'job/pmi_server.cpp',
  'options/foreign.cpp',
  'options/mca.cpp',
  'options/options.cpp',
  'options/table.cpp',
  'plan/allocation.cpp',
  'plan/cores.cpp',
  'plan/gpus.cpp',
  'plan/hosts.cpp',
  'plan/node_list.cpp',
  'plan/placement.cpp',
  'plan/policy.cpp',
  'plan/rankfile.cpp',
  'plan/topology.cpp',
  'plan/user_files.cpp',
  'text.cpp',
)
launcher_headers = declare_dependency(include_directories: '.', dependencies: [plugin_headers, base_headers])

launcher_pure = declare_dependency(
  link_with: static_library(
    'launcher_pure',
    launcher_pure_sources,
    cpp_pch: '../standard.hpp',
    dependencies: launcher_headers,
  ),
  dependencies: launcher_headers,
)

weftrun = executable(
  'weftrun',
  'agent/agent.cpp',
  'agent/descendants.cpp',
  'agent/environment.cpp',
  'agent/executable.cpp',
  'agent/store_cache.cpp',
  'io/event_loop.cpp',
  'io/process.cpp',
  'io/stream.cpp',
  'job/agents.cpp',
  'job/console.cpp',
  'job/inquiry.cpp',
  'job/jobs.cpp',
  'job/launcher.cpp',
  'job/outcome.cpp',
  'job/shutdown.cpp',
  'job/spawner.cpp',
  'job/starter.cpp',
  'job/witnesses.cpp',
  'main.cpp',
  'plan/dry_run.cpp',
  'plan/request.cpp',
  'plan/survey.cpp',
  'plan/this_host.cpp',
  'reach/branches.cpp',
  'reach/carrier.cpp',
  'reach/link.cpp',
  'reach/step.cpp',
  cpp_args: '-DWEFT_RELEASE="@0@"'.format(meson.project_version()),
  cpp_pch: '../standard.hpp',
  dependencies: [launcher_pure, hwloc, json],
  install: true,
)
layout += {bindir / 'weftrun': weftrun.full_path()}

install_data('weftrun.bash', rename: 'weftrun', install_dir: get_option('datadir') / 'bash-completion' / 'completions')
configure_file(
  input: 'modulefile.in',
  output: 'weft',
  configuration: pc_values + {'bindir': bindir, 'mandir': get_option('mandir')},
  install_dir: get_option('datadir') / 'modulefiles',
)
