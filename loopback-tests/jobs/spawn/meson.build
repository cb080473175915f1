foreach name : ['family', 'ports', 'three_jobs']
  executable(name, name + '.c', dependencies: weft, override_options: test_options)
endforeach

foreach name, suites : {'spawn': ['spawn'], 'ports': ['spawn'], 'foreign_spawn': ['spawn', 'outside']}
  test(name, pytest, args: files('test_@0@.py'.format(name)), env: test_env, suite: suites, timeout: 600)
endforeach
