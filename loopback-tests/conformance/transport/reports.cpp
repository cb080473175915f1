// The rules of the extension link/1.
#include <weft/plugin/ext/link.h>

#include <array>
#include <cstring>

#include "plugins/loader.hpp"
#include "transport/checks.hpp"
#include "transport/device.hpp"

namespace conform {
namespace {

using namespace std::chrono_literals;

weft_link_ops find_link_ops(Rank &rank) {
    const auto transport = rank.library().ops<weft_transport_ops>();
    const void *table =
        transport.extension != nullptr ? transport.extension(WEFT_LINK_EXTENSION) : nullptr;
    if (table == nullptr) { rank.not_offered(WEFT_LINK_EXTENSION); }
    const auto ops = weft::read_sized<weft_link_ops>(table);
    rank.require(ops.inspect != nullptr, "`inspect` in " WEFT_LINK_EXTENSION " [L-REPORT]", "NULL");
    return ops;
}

weft_link_report inspect(const weft_link_ops &ops, const Peer &peer) {
    Rank &rank = peer.device.rank;
    struct {
        weft_link_report report{};
        std::array<char, 64> beyond{};
    } answer;
    const weft_link_report &report = answer.report;
    answer.report.size = sizeof report;
    rank.expect("`inspect` to return");
    ops.inspect(peer.device.handle, peer.link, &answer.report);
    rank.require(answer.beyond == decltype(answer.beyond){},
                 "`inspect` to write only its report [L-REPORT]", "bytes beyond the struct");
    rank.require(std::memchr(report.path, 0, sizeof report.path) != nullptr &&
                     std::memchr(report.line, 0, sizeof report.line) != nullptr,
                 "texts that end in a null [L-REPORT]", "one that fills its array");
    rank.require(report.health <= WEFT_LINK_REFUSED, "a weft_link_health [L-REPORT]",
                 std::to_string(report.health));
    return report;
}

} // namespace

void check_link_reports(Rank &rank) {
    const weft_link_ops ops = find_link_ops(rank);
    Device device(rank);
    if (rank.rank == 1) { inspect(ops, device.dial(0)); }
    Peer &peer = device.await_link(1 - rank.rank);
    device.exchange(20);
    inspect(ops, peer);
    peer.may_end = true;
    device.meet();
    if (rank.rank == 0) {
        device.await_end(peer);
        inspect(ops, peer);
    }
    device.disconnect(peer);
    device.close();
}

void check_link_health(Rank &rank) {
    const weft_link_ops ops = find_link_ops(rank);
    Device device(rank);
    Peer &peer = device.link_up();
    device.meet();
    rank.meet();
    if (rank.rank == 1) {
        // One hiccup is allowed: the host, too, acts only on several.
        device.fill(peer);
        int troubles = 0;
        for (int look = 0; look < 4; ++look) {
            device.linger(100ms);
            troubles += inspect(ops, peer).health != WEFT_LINK_WELL ? 1 : 0;
        }
        rank.require(troubles < 4, "WEFT_LINK_WELL while the peer only does not read",
                     "trouble at every look");
    }
    const auto sent = rank.meet(to_bytes(peer.sent));
    if (rank.rank == 0) { peer.awaited = from_bytes<uint64_t>(sent[1]); }
    device.exchange(10);
    device.close();
}

void check_link_abandon(Rank &rank) {
    const weft_link_ops ops = find_link_ops(rank);
    if (ops.abandon == nullptr) { rank.not_offered("abandon"); }
    Device device(rank);
    Peer &peer = device.link_up();
    peer.may_end = true;
    device.meet();
    rank.meet();
    if (rank.rank == 1) {
        device.fill(peer);
        rank.expect("`abandon` to return");
        ops.abandon(device.handle, peer.link);
        device.progress(WEFT_PROGRESS_FULL);
        rank.require(peer.state == Peer::ended, "`ended` in the first `progress` after `abandon`",
                     "a link that goes on");
        device.disconnect(peer);
    }
    const auto sent = rank.meet(to_bytes(peer.sent));
    if (rank.rank == 0) {
        peer.awaited = from_bytes<uint64_t>(sent[1]);
        device.await_end(peer);
        device.disconnect(peer);
    }
    device.close();
}

} // namespace conform
