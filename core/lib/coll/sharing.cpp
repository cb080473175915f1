#include "coll/sharing.hpp"

#include "base/codec.hpp"
#include "base/hash.hpp"
#include "coll/exchange.hpp"

namespace weft {
namespace {

struct Address {
    uint64_t bell, cookie;
};

/// Rank 0 rings each of the others with `file`. A user's files in transit count against ulimit -n, so
/// that may take several rounds, between which the others take theirs.
kit::Task hand_out(Call &call, const kit::Fd &file, const std::vector<std::string> &cookies) {
    constexpr auto patience = std::chrono::seconds(2);
    Bell &bell = call.team.collectives.bell;
    const auto ring = [&](size_t rank) {
        const auto [name, cookie] = Reader(cookies[rank]).raw<Address>();
        return bell.ring(name, cookie, file.get());
    };
    size_t next = file ? 1 : cookies.size();
    Clock::time_point deadline = Clock::now() + patience;
    std::vector<std::string> verdicts;
    do {
        for (; next < cookies.size() && ring(next); ++next) { deadline = Clock::now() + patience; }
        const bool again = next < cookies.size() && (errno == ETOOMANYREFS || errno == EAGAIN) &&
                           Clock::now() < deadline;
        co_await gather_all(call, std::string(again ? 1 : 0, '+'), verdicts);
        bell.answer();
    } while (!verdicts[0].empty());
}

} // namespace

kit::Task spread_file(Call &call, kit::Fd &file) {
    Bell &bell = call.team.collectives.bell;
    const uint64_t cookie = random_number();
    bell.expect_file(cookie);
    std::vector<std::string> cookies;
    co_await gather_all(call, Writer().raw(Address{bell.open(), cookie}).take(), cookies);
    call.team.bells.clear();
    for (const std::string &text : cookies) {
        call.team.bells.push_back(Reader(text).raw<Address>().bell);
    }
    co_await hand_out(call, file, cookies);
    kit::Fd received = bell.collect_file(cookie);
    if (call.comm.rank != 0) { file = std::move(received); }
}

void share_file(Collectives &collectives, Comm &comm, kit::Fd &file) {
    run_own_call(collectives, comm, "share", [&](Call &call) { return spread_file(call, file); });
}

} // namespace weft
