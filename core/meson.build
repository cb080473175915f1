fmt = dependency('fmt')
cli11 = dependency('CLI11')
json = dependency('nlohmann_json')
hwloc = dependency('hwloc')
threads = dependency('threads')
sodium = dependency('libsodium')

# The lowest floor of the library, whose headers the launcher uses too.
base_headers = declare_dependency(
  include_directories: 'lib',
  compile_args: '-DWEFT_LIBDIR="@0@"'.format(libdir),
  dependencies: fmt,
)

subdir('lib')
subdir('launcher')
subdir('mpi')
subdir('tools')
