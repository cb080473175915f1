#ifndef TOOLS_H
#define TOOLS_H

#include "scenario.h"

/* Before MPI_Init, it also turns WEFT_STATS on. */
void check_settings(int initialized);
void check_counters(void);

#endif
