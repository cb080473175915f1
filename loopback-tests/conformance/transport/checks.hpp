// The trials of transport.h.
#pragma once

#include "transport/device.hpp"

namespace conform {

// opening.cpp
void survey_device(Rank &rank);
void check_open_reasons(Rank &rank);
void check_info(Rank &rank);
void check_reach(Rank &rank);
void check_expose(Rank &rank);

// messages.cpp
void check_sizes(Rank &rank);
void check_order(Rank &rank);
void check_busy(Rank &rank);
void check_flood(Rank &rank);
void check_flush(Rank &rank);
void check_upcalls(Rank &rank);
void check_reentry(Rank &rank);

// links.cpp
void check_connect(Rank &rank);
void check_fan_in(Rank &rank);
void check_crossing(Rank &rank);
void check_unknown(Rank &rank);
void check_identity(Rank &rank);
void check_secret(Rank &rank);
void check_disconnect(Rank &rank);
void check_reconnect(Rank &rank);
void check_death(Rank &rank);
void check_patience(Rank &rank);
void check_pause(Rank &rank);

// scale.cpp
void check_many_messages(Rank &rank);
void check_many_bytes(Rank &rank);
void check_names(Rank &rank);
void check_crowd(Rank &rank);
void check_many_links(Rank &rank);
void check_some_links(Rank &rank);

// reports.cpp
void check_link_reports(Rank &rank);
void check_link_health(Rank &rank);
void check_link_abandon(Rank &rank);

// sleep.cpp
void check_wake(Rank &rank);
void check_wake_for_room(Rank &rank);
void check_quiet(Rank &rank);

// bulk.cpp
void check_bulk_data(Rank &rank);
void check_bulk_parts(Rank &rank);
void check_bulk_once(Rank &rank);
void check_bulk_death(Rank &rank);
void check_bulk_landed(Rank &rank);
void check_bulk_edges(Rank &rank);
void check_bulk_trespass(Rank &rank);
void check_bulk_high_bits(Rank &rank);
void check_bulk_asleep(Rank &rank);
void check_many_transfers(Rank &rank);

} // namespace conform
