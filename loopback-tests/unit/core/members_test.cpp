// Lists of processes and of their hosts, against plain vectors.
#include <private/members.hpp>

#include "../pick.hpp"
#include "coll/placement.hpp"
#include "messages/credit.hpp"

namespace weft {
namespace {

struct Name {
    uint64_t job, rank;
    bool operator==(const Name &) const = default;
};

RC_GTEST_PROP(Members, FindEachAndNoOther, ()) {
    std::vector<Name> plain;
    MemberList<Name> list;
    for (int runs = pick(0, 40); runs > 0; --runs) {
        const int stride = pick(-3, 3);
        Name name{static_cast<uint64_t>(pick(1, 2)), static_cast<uint64_t>(pick(50, 150))};
        for (int left = pick(1, 8); left > 0 && std::ranges::count(plain, name) == 0;
             --left, name.rank += stride) {
            plain.push_back(name);
            list.push_back(name);
        }
    }
    list.index();
    RC_ASSERT(list.size() == std::ssize(plain));
    for (int place = 0; place < list.size(); ++place) { RC_ASSERT(list[place] == plain[place]); }
    for (uint64_t rank = 0; rank < 200; ++rank) {
        const auto place = std::ranges::find(plain, Name{1, rank}) - plain.begin();
        RC_ASSERT(list.find({1, rank}) == (place < std::ssize(plain) ? place : -1));
    }
}

TEST(Members, AColumnIsOneRun) {
    MemberList<Name> column;
    for (uint64_t rank = 7; rank < 100'000; rank += 128) { column.push_back({1, rank}); }
    EXPECT_EQ(column.runs().size(), 1);
}

HostRuns sum_up(std::span<const uint64_t> hosts) {
    if (hosts.size() == 1) { return {hosts[0], hosts[0]}; }
    const size_t cut = pick(1, static_cast<int>(hosts.size()) - 1);
    HostRuns runs = sum_up(hosts.first(cut));
    runs.append(sum_up(hosts.subspan(cut)));
    return runs;
}

RC_GTEST_PROP(Placement, ASumSaysWhatTheListDoes, ()) {
    std::vector<uint64_t> hosts;
    const int usual = pick(1, 4);
    for (int host = pick(1, 6); host > 0; --host) {
        hosts.insert(hosts.end(), pick(0, 4) > 0 ? usual : pick(1, 4), host);
    }
    const Placement placement(hosts);
    RC_ASSERT(static_cast<int>(sum_up(hosts).common_length()) == placement.ranks_per_host());
    for (int rank = 0; rank < std::ssize(hosts); ++rank) {
        RC_ASSERT(placement.host_of(rank) == hosts[0] - hosts[rank]);
    }
}

TEST(Credit, GoesByThoseThatTalk) {
    CreditPool pool(256 << 20, 100'000);
    for (int neighbour = 0; neighbour < 26; ++neighbour) { EXPECT_GT(Credit(pool).open(), 512 << 10); }
    for (int other = 0; other < 10'000; ++other) { EXPECT_GT(Credit(pool).open(), 1000); }
}

} // namespace
} // namespace weft
