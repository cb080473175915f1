ltdl = cxx.find_library('ltdl', has_headers: 'ltdl.h')

# Finds, loads and configures plugins. The tools use it too, so that they see what a job would.
loader_dependencies = [plugin_headers, site, fmt, ltdl, sodium, dependency('dl')]
weft_loader = declare_dependency(
  link_with: static_library(
    'weft_loader',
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

weft = declare_dependency(include_directories: '../include')
