#include "coll/attach.hpp"

#include <deque>
#include <map>
#include <set>

namespace conform {
namespace {

/// The host of each rank, in one group or two.
struct Placement {
    std::string first;
    std::string second{};
};

const std::vector<Placement> placements{{"a"},       {"aa"},       {"ab"},        {"aaa"},
                                        {"aab"},     {"abb"},      {"abab"},      {"aabbc"},
                                        {"abccccc"}, {"abcabcab"}, {"aaaaaaaaa"}, {"aaaaabbcc"},
                                        {"a", "a"},  {"a", "aaa"}, {"aab", "b"},  {"ab", "aab"}};

class Team : public weft_team {
public:
    Team(std::string_view places, int member, const weft_value *agreed) : weft_team{}, places_(places) {
        std::map<char, uint32_t> numbers;
        for (const char place : places) {
            hosts_.push_back(numbers.emplace(place, numbers.size()).first->second);
        }
        size = sizeof(weft_team);
        rank = member;
        ranks = static_cast<int32_t>(places.size());
        host_count = static_cast<uint32_t>(numbers.size());
        hosts = hosts_.data();
        values = agreed;
    }

    static const weft_team *subteam(const weft_team *parent, const int32_t *members, int32_t count,
                                    uint32_t /*label*/) {
        const auto &team = *static_cast<const Team *>(parent);
        std::string places;
        for (int32_t i = 0; i < count; ++i) { places += team.places_.at(members[i]); }
        const auto member = static_cast<int>(std::find(members, members + count, team.rank) - members);
        return team.parts_.emplace_back(std::make_unique<Team>(places, member, nullptr)).get();
    }

private:
    std::string places_;
    std::vector<uint32_t> hosts_;
    mutable std::vector<std::unique_ptr<Team>> parts_;
};

/// An opened plugin, whose host offers nothing that communicates.
class Opened {
public:
    explicit Opened(Rank &rank) : rank_(rank), ops_(rank.library().ops<weft_coll_ops>()) {
        static Rank *own = nullptr;
        own = &rank;
        const auto forbidden = [](auto... /*arguments*/) {
            own->fail("`open` and `attach` not to communicate [C-AGREE]",
                      "a call of the host's services");
        };
        host_ = {sizeof host_, &rank.services(), forbidden, forbidden, Team::subteam,
                 forbidden,    forbidden,        forbidden, forbidden};
        rank.expect("`open`, `attach`, `detach` and `close` to return");
        result = ops_.open(&host_, &coll_);
    }
    Opened(const Opened &) = delete;
    Opened &operator=(const Opened &) = delete;
    ~Opened() {
        if (result == WEFT_OK) { ops_.close(coll_); }
    }

    /// Attaches as each member in turn, and reports the result and the offers.
    void attach_all(const Placement &placement,
                    const std::function<void(weft_result, uint64_t)> &report) {
        for (const auto &[own, other] : {std::pair(placement.first, placement.second),
                                         std::pair(placement.second, placement.first)}) {
            for (int member = 0; result == WEFT_OK && member < std::ssize(own); ++member) {
                Team team(own, member, rank_.services().values);
                team.remote_ranks = static_cast<int32_t>(other.size());
                weft_module *module = nullptr;
                uint64_t offers = 0;
                const weft_result attached = ops_.attach(coll_, &team, &module, &offers);
                report(attached, attached == WEFT_OK ? offers : 0);
                if (attached == WEFT_OK) { ops_.detach(module); }
            }
        }
    }

    weft_result result;

private:
    Rank &rank_;
    weft_coll_ops ops_;
    weft_coll_host host_{};
    weft_coll *coll_ = nullptr;
};

} // namespace

void survey_coll(Rank &rank) {
    const Opened plugin(rank);
    if (plugin.result != WEFT_OK) { rank.untested(rank.services().take_reason()); }
}

void check_coll_reasons(Rank &rank) {
    Opened plugin(rank);
    rank.require_reason(plugin.result, "open");
    for (const Placement &placement : placements) {
        plugin.attach_all(placement,
                          [&](weft_result result, uint64_t) { rank.require_reason(result, "attach"); });
    }
}

void check_agreement(Rank &rank) {
    Opened plugin(rank);
    if (plugin.result != WEFT_OK) { rank.untested("the plugin does not open"); }
    for (const Placement &placement : placements) {
        std::set<uint64_t> answers;
        plugin.attach_all(placement, [&](weft_result result, uint64_t offers) {
            if (result != WEFT_DECLINED) { rank.require_ok(result, "attach"); }
            answers.insert(offers);
        });
        rank.require(answers.size() == 1,
                     fmt::format("the same offers from all ranks on hosts {}{}{}", placement.first,
                                 placement.second.empty() ? "" : " + ", placement.second),
                     fmt::format("{:#x} and {:#x}", *answers.begin(), *answers.rbegin()));
    }
}

void reopen_coll(Rank &rank, const std::function<void()> & /*while_open*/) {
    Opened plugin(rank);
    for (const Placement &placement : placements) {
        plugin.attach_all(placement, [](weft_result, uint64_t) {});
    }
}

} // namespace conform
