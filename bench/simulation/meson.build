# The core takes the program's folder for its own, and finds these plugins and no others beneath it.
simulated = []
foreach kind : ['transport', 'modex']
  simulated += shared_module(
    f'weft_@kind@_simulated',
    kind + '.cpp',
    name_prefix: '',
    dependencies: plugin_headers,
    gnu_symbol_visibility: 'inlineshidden',
  )
endforeach
foreach name : ['basic', 'tuned', 'sm', 'hier']
  simulated += plugins['coll-' + name].get_variable('plugin')
endforeach
foreach plugin : simulated
  layout += {'../bench/simulation/weft/plugins' / fs.name(plugin.full_path()): plugin.full_path()}
endforeach

replaced = []
foreach function : [
  'ppoll',
  'sched_yield',
  'socket',
  '_ZN4weft13coll_servicesERK9weft_host',
  '_ZN4weft14survey_machineERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE',
  '_ZNSt6chrono3_V212steady_clock3nowEv',
]
  replaced += '-Wl,--wrap=' + function
endforeach

executable(
  'simulate',
  'cluster.cpp',
  'heap.cpp',
  'main.cpp',
  'system.cpp',
  link_with: weft_core,
  link_args: replaced,
  dependencies: [weft_loader, threads],
  export_dynamic: true,
)
