foreach source : ['ring.c', 'column.c', 'heat.cpp']
  executable(fs.stem(source), source, dependencies: weft)
endforeach
executable('pi', 'pi.c', dependencies: weft_mpi)
executable('survive', 'survive.c', dependencies: weft_mpi)
