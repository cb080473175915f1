weft_info = executable(
  'weft-info',
  'optional_parts.cpp',
  'preflight.cpp',
  'survey.cpp',
  'weft_info.cpp',
  dependencies: [weft, weft_loader, cli11, json],
  # It has no hot path, and optimising CLI11 and the JSON library doubles its build time.
  override_options: ['optimization=0'],
  install: true,
  install_rpath: install_rpath,
)
layout += {bindir / 'weft-info': weft_info.full_path()}

# `ninja runtime` builds what a job needs beside its own program, and no test.
runtime = [weftrun]
foreach _, project : plugins
  runtime += project.get_variable('plugin')
endforeach
alias_target('runtime', runtime)
