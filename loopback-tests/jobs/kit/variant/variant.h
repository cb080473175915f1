/* A plugin that stands in for the one in $VARIANT_OF, and differs from it as $VARIANT says. */
#ifndef VARIANT_H
#define VARIANT_H

#include <stdbool.h>
#include <weft/plugin/coll.h>
#include <weft/plugin/modex.h>
#include <weft/plugin/transport.h>

bool is(const char *variant);

/* Commits the faults that any kind can, in `open`. */
void on_open(const weft_host *host);

/* The same, in a function that follows it. */
void on_use(void);

/* Each keeps a copy of the table, and puts its own functions in it. */
void vary_transport(weft_transport_ops *ops);
void vary_link(weft_transport_ops *ops);
void vary_rma(weft_transport_ops *ops);
void vary_modex(weft_modex_ops *ops);
void vary_coll(weft_coll_ops *ops);

#endif
