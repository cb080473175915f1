
executable('rdma_cases', 'rdma_cases.c', dependencies: weft)
