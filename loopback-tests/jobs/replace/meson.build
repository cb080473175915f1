foreach name : ['clients', 'languages', 'manners']
  test(
    'replace-' + name,
    pytest,
    args: files(f'test_@name@.py'),
    env: test_env,
    suite: ['mpi', 'outside'],
    timeout: 600,
  )
endforeach
