#include "rma/checks.hpp"
#include "rule.hpp"
#include "transport/checks.hpp"

namespace conform {
namespace {

/// Every other round leaves its link to `close`.
void exercise_transport(Rank &rank, const std::function<void()> &while_open) {
    static int round = 0;
    Device device(rank);
    device.link_up();
    {
        const Suspicion ordinary_use(rank, "T-ORDER");
        device.exchange(50);
    }
    while_open();
    if (round++ % 2 == 0) {
        const Suspicion ordinary_use(rank, "T-DISCONNECT");
        device.hang_up();
    }
    device.close();
}

void check_transport_threads(Rank &rank) {
    const Suspicion threads(rank, rank.rule);
    std::optional<Device> device;
    on_a_new_thread([&] { device.emplace(rank); });
    on_a_new_thread([&] { device->link_up(); });
    for (int round = 0; round < 6; ++round) {
        on_a_new_thread([&] { device->exchange(50); });
    }
    on_a_new_thread([&] { device->hang_up(); });
    on_a_new_thread([&] { device->close(); });
}

} // namespace

const Kind &transport_kind() {
    using Play = void (*)(Rank &);
    const auto any = [](Play play, int ranks = 2) { return Trial{play, Start::peers_or_self, ranks}; };
    const auto apart = [](Play play, int ranks = 2) { return Trial{play, Start::peers, ranks}; };
    static const Kind kind{
        .survey = {survey_device},
        .reasons = {check_open_reasons},
        .ordinary = any(nullptr),
        .exercise = exercise_transport,
        .repeated = any(nullptr),
        .cycle = exercise_transport,
        .threads = any(check_transport_threads),
        .rules = {
            {"T-INFO", "each device describes itself within the limits", {any(check_info, 1)}},
            {link_rule, "a dial ends in a link", {any(check_connect)}},
            {"T-SIZES", "messages of any size and alignment arrive whole", {any(check_sizes)}},
            {"T-ORDER", "messages arrive once and in order", {any(check_order)}},
            {"T-BUSY", "a busy send changes nothing, and room comes", {any(check_busy)}},
            {"T-FLOOD", "both ends can flood at once", {any(check_flood)}},
            {"T-FLUSH", "what is sent or flushed arrives with no further call", {apart(check_flush)}},
            {"T-UPCALL", "upcalls come only from inside progress", {any(check_upcalls)}},
            {"T-REENTER", "an upcall may send", {any(check_reentry, 3)}},
            {"T-FANIN", "many can dial and flood one", {apart(check_fan_in, 6)}},
            {"T-CROSS", "simultaneous dials leave one link", {apart(check_crossing)}},
            {"T-UNKNOWN", "a process of an unknown job can dial", {apart(check_unknown, 3)}},
            {"T-NAMES", "all bits of a name count", {apart(check_names, 5)}},
            {"T-IDENTITY", "a process of another name never connects", {apart(check_identity)}},
            {"T-SECRET", "a dialler without the secret never connects", {apart(check_secret)}},
            {"T-DISCONNECT", "disconnect delivers what was accepted", {any(check_disconnect)}},
            {"T-RECONNECT", "two processes can connect again", {any(check_reconnect)}},
            {"T-DEATH", "a death ends that link once, and no other", {apart(check_death, 3)}},
            {"T-PATIENT", "a stopped peer is not taken for dead", {apart(check_patience, 3)}},
            {"T-REACH", "reach is pure and symmetric", {any(check_reach)}},
            {"T-EXPOSE", "expose opens the network and keeps the links", {apart(check_expose, 3)}},
            {"T-WAKE", "work wakes a sleeping host", {any(check_wake)}},
            {"T-WAKE-ROOM",
             "room to send wakes a sleeping host",
             {any(check_wake_for_room), apart(check_bulk_asleep)}},
            {"T-QUIET", "an idle device lets the host sleep", {any(check_quiet)}},
            {"T-BULK-DATA",
             "get and put copy the right bytes",
             {any(check_bulk_data), any(check_bulk_parts)}},
            {"T-BULK-ONCE",
             "each transfer completes exactly once",
             {any(check_bulk_once), apart(check_bulk_death)}},
            {"T-BULK-LANDED",
             "the target of a put learns when its bytes are there",
             {apart(check_bulk_landed)}},
            {"T-BULK-BOUNDS",
             "transfers stay within their range",
             {any(check_bulk_edges), apart(check_bulk_trespass)}},
            {"T-BULK-HIGH", "all bits of a token and an offset count", {apart(check_bulk_high_bits)}},
            {"R-INFO",
             "rma/1 is whole, and describes itself within the limits",
             {any(check_rma_info, 1)}},
            {"R-DATA", "writes and reads copy the right bytes", {apart(check_rma_data)}},
            {"R-VISIBLE", "a write that is done is in the target's memory", {apart(check_rma_visible)}},
            {"R-BUSY", "a busy start changes nothing, and room comes", {apart(check_rma_busy)}},
            {"R-ONCE",
             "each operation is done once, even if its target dies",
             {apart(check_rma_death)}},
            {"R-UPCALL",
             "done is an upcall, and an upcall may grant and start",
             {apart(check_rma_upcalls)}},
            {"R-ATOMIC",
             "atomics are right, and atomic with each other",
             {apart(check_rma_atomics, 3)}},
            {"R-GRANTS", "grants may overlap, and serve later links", {apart(check_rma_grants)}},
            {"R-BOUNDS", "peers reach granted memory alone", {apart(check_rma_bounds)}},
            {"R-WITHDRAW", "a withdrawn grant is out of reach", {apart(check_rma_withdrawal)}},
            {"R-PASSIVE", "a passive device needs no call at the target", {apart(check_rma_passive)}},
            {"R-WAKE", "operations wake a sleeping host", {apart(check_rma_wake)}},
            {"L-REPORT", "link/1 reports on a link in any state", {apart(check_link_reports)}},
            {"L-WELL", "a peer that does not read is no fault of the link", {apart(check_link_health)}},
            {"L-ABANDON", "an abandoned link ends at once", {apart(check_link_abandon)}},
            {"T-LONG",
             "a link lasts as long as a job",
             {any(check_many_messages), apart(check_many_transfers), apart(check_many_links, 9),
              apart(check_many_bytes)},
             Load::heavy},
            {"T-CROWD",
             "a device serves dozens of peers at once",
             {apart(check_crowd, 37)},
             Load::heavy},
            {"T-PAUSE", "a receiver may pause for 10 s", {apart(check_pause, 5)}, Load::waiting},
            {"T-LOSS",
             "packets may be lost, late or repeated",
             {apart(check_connect), apart(check_some_links, 9), apart(check_crossing),
              apart(check_order), apart(check_flush), apart(check_disconnect), apart(check_wake),
              apart(check_bulk_landed)},
             Load::lossy},
        }};
    return kind;
}

} // namespace conform
