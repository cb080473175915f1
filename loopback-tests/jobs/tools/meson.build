# `meson test` builds only the programs that tests name, and the scenarios use nearly all of them.
test(
  'everything builds',
  find_program('ninja'),
  args: ['-C', meson.project_build_root()],
  is_parallel: false,
  priority: 1000,
  suite: 'tools',
  timeout: 3600,
)

foreach name, suites : {
  'account': [],
  'info': [],
  'bench': [],
  'compare': ['outside'],
  'simulation': ['outside'],
  'install': ['outside'],
  'bootstrap': ['outside'],
}
  test(
    name,
    pytest,
    args: files(f'test_@name@.py'),
    env: test_env,
    suite: ['tools'] + suites,
    timeout: 600,
  )
endforeach
