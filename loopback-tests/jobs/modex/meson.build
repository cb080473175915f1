executable('ring', 'ring.c', dependencies: weft, override_options: test_options)

foreach name, suites : {'launch': ['modex'], 'hier': ['modex'], 'foreign_launch': ['modex', 'outside']}
  test(name, pytest, args: files('test_@0@.py'.format(name)), env: test_env, suite: suites, timeout: 600)
endforeach
