gtest = dependency('gtest')

subdir('conformance')

if not get_option('tests')
  subdir_done()
endif

gtest_main = dependency('gtest_main')
rapidcheck = cxx.find_library('rapidcheck')

# Tests spend their time compiling, not computing.
test_options = ['optimization=0']

fuzzing = '-fsanitize=fuzzer,address,undefined'

# A GoogleTest program that all ranks of a job run in step.
job_test = declare_dependency(
  link_with: static_library(
    'job_main',
    'jobs/job_main.cpp',
    dependencies: [weft, gtest],
    override_options: test_options,
  ),
  include_directories: 'jobs',
  dependencies: [weft, gtest],
)

pytest = find_program('pytest-3', 'pytest')
test_env = {
  'BUILD_ROOT': meson.project_build_root(),
  'SANITIZERS': get_option('b_sanitize'),
  'PYTHONDONTWRITEBYTECODE': '1',
  'RC_PARAMS': 'seed=1',
}

foreach area : ['core', 'launcher', 'tcp', 'modex', 'coll', 'rdma', 'mpi']
  subdir('unit' / area)
  subdir('jobs' / area)
endforeach
foreach area : ['fortran', 'replace', 'tools', 'spawn', 'faults', 'failover', 'kit']
  subdir('jobs' / area)
endforeach
subdir('abi-1.0')
subdir('abi-1.1')
