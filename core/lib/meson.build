weft = declare_dependency(include_directories: '../include')
