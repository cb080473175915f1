// A complete Weft collective plugin, to copy: a barrier and a short broadcast, each in log2(p) rounds.
//
//   flags=$(pkg-config --cflags --libs weft-plugin-api)
//   c++ -std=c++20 -O2 -shared -fPIC coll.cpp -o weft_coll_rounds.so $flags
//   weft-conform weft_coll_rounds.so
//
// An algorithm is a coroutine, which serves blocking and nonblocking calls alike. Other plugins serve
// the operations that this one does not offer, and the calls that it declines.
#include <weft/kit/coll.hpp>

namespace {

using namespace weft::kit;

constexpr std::array parameters = {
    bytes("LIMIT", "64K", 0, 1 << 30, "The longest broadcast to serve."),
};

/// After the round at distance d, each rank has heard from the 2d ranks that end with it.
Task barrier(Comm comm) {
    for (int distance = 1; distance < comm.size(); distance *= 2) {
        co_await comm.exchange(to(comm.ahead(distance)), from(comm.behind(distance)));
    }
}

/// Before the round at distance d, the d ranks that begin with the root have the data.
Task broadcast(Comm comm) {
    const int place = comm.behind(comm.call().root);
    for (int distance = 1; distance < comm.size(); distance *= 2) {
        if (place < distance && distance < comm.size() - place) {
            co_await comm.send(comm.ahead(distance), comm.output());
        } else if (place / distance == 1) {
            co_await comm.receive(comm.behind(distance), comm.output());
        }
    }
}

/// One is made for each communicator.
class Rounds : public Module {
public:
    using Module::Module;
    static constexpr uint64_t offers = offer(WEFT_COLL_BARRIER, WEFT_COLL_BCAST);

    static const char *refusal(const weft_team &team) {
        return team.remote_ranks != 0 ? "it is an intercommunicator" : nullptr;
    }

    /// It decides only on what all ranks share, or they would run different algorithms and hang.
    weft_result start(weft_call &call) {
        if (call.operation == WEFT_COLL_BARRIER) { return launch(call, barrier(comm(call))); }
        const auto limit = static_cast<uint64_t>(host().base->values[0].number);
        return call.length <= limit ? launch(call, broadcast(comm(call))) : WEFT_DECLINED;
    }
};

} // namespace

const weft_plugin weft_plugin_v1 =
    coll<Rounds>({.name = "rounds", .version = "1.0.0", .priority = 80, .parameters = parameters});
