# What the library and the launcher both read of an install. It is all that they share.
site = declare_dependency(
  include_directories: '.',
  compile_args: '-DWEFT_LIBDIR="@0@"'.format(libdir),
  dependencies: fmt,
)
