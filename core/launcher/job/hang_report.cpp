#include "job/hang_report.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <numeric>
#include <tuple>

namespace weft::run {
namespace {

using Ranks = std::vector<int>; // Ascending.

/// Of each kind, so that a report on thousands of ranks can still be read.
constexpr size_t most_report_lines = 20;

/// Something that one or more ranks wait in.
struct Wait {
    std::string kind;
    std::string operation{}; ///< Or a lock's mode.
    std::string comm{};
    int64_t number = 0;
    std::string members{};
    std::string peer{};
    std::string tag{};
    std::string comm_name{};

    double seconds = 0; ///< The longest of its waiters'.
    Ranks waiters{};
    Ranks blockers{}; ///< Each of them must act before it can end. Empty if that is not known.

    [[nodiscard]] auto key() const {
        return std::tuple(kind, operation, comm, number, members, peer, tag, comm_name);
    }
};

Wait parse_wait(const Fields &fields) {
    const auto field = [&](const char *key) { return std::string(fields[key]); };
    return {field("in"),
            field(field("in") == "lock" ? "mode" : "operation"),
            field("comm"),
            to_number(fields["number"]).value_or(0),
            field("members"),
            field("peer"),
            field("tag"),
            field("text"),
            std::strtod(field("seconds").c_str(), nullptr)};
}

/// One end's account of its traffic with a peer.
struct LinkState {
    int64_t sent, received, refused, transfers;
    std::string transport;
};

LinkState parse_link(const Fields &fields) {
    const auto count = [&](const char *key) { return to_number(fields[key]).value_or(0); };
    return {count("sent"), count("received"), count("refused"), count("transfers"),
            std::string(fields["text"])};
}

Ranks without(const Ranks &all, const Ranks &some) {
    Ranks rest;
    std::set_difference(all.begin(), all.end(), some.begin(), some.end(), std::back_inserter(rest));
    return rest;
}

std::string name_ranks(const Ranks &ranks) {
    return (ranks.size() == 1 ? "rank " : "ranks ") + format_ranges(ranks);
}

std::string name_peer(std::string_view peer) {
    if (peer == "any") { return "any rank"; }
    const size_t dot = peer.find('.');
    if (dot == peer.npos) { return fmt::format("rank {}", peer); }
    return fmt::format("rank {} of job {}", peer.substr(dot + 1), peer.substr(0, dot));
}

std::string name_envelope(std::string_view peer, std::string_view tag, std::string_view comm) {
    return fmt::format("{} with {} on {}", name_peer(peer),
                       tag == "any" ? "any tag" : fmt::format("tag {}", tag), comm);
}

/// From other collectives a rank may return before the rest have entered.
bool holds_everyone(std::string_view operation) {
    return operation == "barrier" || operation.starts_with("all") || operation == "reduce_scatter";
}

/// What a rank that waits for nothing is doing: for one rank, and for several.
std::pair<std::string_view, std::string_view> activity(const Testimony &rank) {
    using State = Testimony::State;
    if (rank.state == State::ended) { return {"has ended", "have ended"}; }
    if (rank.state == State::stopped) {
        return {"is stopped by a signal or a debugger", "are stopped by a signal or a debugger"};
    }
    if (rank.computing) {
        if (rank.state == State::sleeping) {
            return {"is outside Weft, blocked or computing elsewhere",
                    "are outside Weft, blocked or computing elsewhere"};
        }
        return {"is computing outside Weft", "are computing outside Weft"};
    }
    if (rank.answered) {
        return {"calls Weft without waiting in it", "call Weft without waiting in it"};
    }
    if (rank.state == State::unknown) {
        return {"is on a host that does not answer", "are on hosts that do not answer"};
    }
    if (rank.finalized) { return {"has finalized, but not exited", "have finalized, but not exited"}; }
    const bool running = rank.state == State::running;
    if (!rank.in_weft) {
        if (running) {
            return {"is computing, and has not initialized Weft",
                    "are computing, and have not initialized Weft"};
        }
        return {"is idle, and has not initialized Weft", "are idle, and have not initialized Weft"};
    }
    if (running) {
        return {"is computing outside Weft, and no progress thread answers for it",
                "are computing outside Weft, and no progress thread answers for them"};
    }
    return {
        "is outside Weft, blocked or computing elsewhere, and no progress thread answers for it",
        "are outside Weft, blocked or computing elsewhere, and no progress thread answers for them"};
}

void append_some(Words &lines, Words more) {
    if (const size_t all = more.size(); all > most_report_lines + 1) {
        more.resize(most_report_lines);
        more.push_back(fmt::format("... and {} more like these", all - most_report_lines));
    }
    lines.insert(lines.end(), more.begin(), more.end());
}

class Analysis {
public:
    explicit Analysis(const std::vector<Testimony> &ranks)
        : ranks_(ranks), awaits_network_(ranks.size()), waits_of_(ranks.size()),
          blocked_by_(ranks.size()) {
        gather();
        for (Wait &wait : waits_) {
            wait.blockers = find_blockers(wait);
            for (const int rank : wait.blockers) { blocked_by_[rank].push_back(&wait); }
            for (const int rank : wait.waiters) { waits_of_[rank].push_back(&wait); }
        }
        find_stalls();
    }

    [[nodiscard]] Words report() const {
        Words waits;
        for (const Wait &wait : waits_) { waits.push_back(describe(wait)); }
        Words lines;
        for (const Words &part : {waits, unmatched_, dials_, stalls_, bystanders(), deadlocks()}) {
            append_some(lines, part);
        }
        return lines;
    }

private:
    [[nodiscard]] int size() const { return static_cast<int>(ranks_.size()); }

    void gather() {
        std::map<decltype(Wait().key()), size_t> known;
        for (int rank = 0; rank < size(); ++rank) {
            for (const std::string &line : ranks_[rank].lines) {
                const Fields fields(line, "text");
                if (line.starts_with("unmatched ")) {
                    unmatched_.push_back(fmt::format(
                        "rank {} holds {} ({} bytes) from {}", rank,
                        count_of(to_number(fields["count"]).value_or(1), "unmatched message"),
                        fields["bytes"], name_envelope(fields["peer"], fields["tag"], fields["text"])));
                    continue;
                }
                if (line.starts_with("holds ")) {
                    holders_[{std::string(fields["comm"]), std::string(fields["peer"])}].push_back(
                        rank);
                    continue;
                }
                if (line.starts_with("link ")) {
                    links_.emplace(std::pair(rank, to_number(fields["peer"]).value_or(-1)),
                                   parse_link(fields));
                    continue;
                }
                if (line.starts_with("dialling ")) {
                    note_dial(rank, to_number(fields["peer"]).value_or(-1), fields["text"]);
                    continue;
                }
                const Wait said = parse_wait(fields);
                const auto [index, added] = known.try_emplace(said.key(), waits_.size());
                Wait &wait = added ? waits_.emplace_back(said) : waits_[index->second];
                wait.seconds = std::max(wait.seconds, said.seconds);
                if (wait.waiters.empty() || wait.waiters.back() != rank) {
                    wait.waiters.push_back(rank);
                }
            }
        }
    }

    /// A silent peer explains an unanswered dial. One that answers us points at the network.
    void note_dial(int rank, int64_t peer, std::string_view transport) {
        if (peer < 0 || peer >= size() || !ranks_[peer].answered) { return; }
        awaits_network_[rank] = true;
        dials_.push_back(fmt::format("rank {} is still connecting over {} to {}, {}: check the network",
                                     rank, transport, locate({static_cast<int>(peer)}),
                                     ranks_[peer].computing ? "whose progress thread runs"
                                                            : "which is inside Weft"));
    }

    [[nodiscard]] bool has_waited_long(int rank) const {
        return std::ranges::any_of(waits_of_[rank],
                                   [](const Wait *wait) { return wait->seconds >= 1; });
    }

    /// What a transport has between two ranks that both answer, while one of them waits.
    void find_stalls() {
        for (const auto &[ends, link] : links_) {
            const auto [from, to] = ends;
            const auto back = links_.find({to, from});
            if (back == links_.end() || !(has_waited_long(from) || has_waited_long(to))) { continue; }
            Words held;
            const auto add = [&](int64_t count, const char *thing, const char *state) {
                if (count > 0) { held.push_back(fmt::format("{} {}", count_of(count, thing), state)); }
            };
            add(link.sent - back->second.received, "frame", "that it took and has not delivered");
            add(link.refused, "frame", "that it does not take");
            add(link.transfers, "long message", "under way");
            if (held.empty()) { continue; }
            awaits_network_[from] = awaits_network_[to] = true;
            stalls_.push_back(fmt::format("stalled: the transport from rank {} to rank {} has {} ({})",
                                          from, to, join(held, " and "), link.transport));
        }
    }

    /// Disjoint communicators may have one id, so the members are compared too.
    [[nodiscard]] std::vector<const Wait *> others_on_communicator(const Wait &wait) const {
        std::vector<const Wait *> others;
        for (const Wait &other : waits_) {
            if (&other != &wait && other.kind == wait.kind && other.comm == wait.comm &&
                other.members == wait.members) {
                others.push_back(&other);
            }
        }
        return others;
    }

    [[nodiscard]] Ranks find_blockers(const Wait &wait) const {
        if (wait.kind == "collective") {
            Ranks absent = without(parse_ranges(wait.members, size()), wait.waiters);
            for (const Wait *other : others_on_communicator(wait)) {
                if (other->number > wait.number) { absent = without(absent, other->waiters); }
            }
            return absent;
        }
        if (wait.kind == "lock") {
            const auto found = holders_.find({wait.comm, wait.peer});
            return found != holders_.end() ? found->second : Ranks();
        }
        if (wait.kind == "init" || wait.kind == "finalize") {
            Ranks all(size());
            std::iota(all.begin(), all.end(), 0);
            std::erase_if(all, [&](int rank) { return ranks_[rank].finalized; });
            return without(all, wait.waiters);
        }
        const int64_t peer = to_number(wait.peer).value_or(-1);
        return peer >= 0 && peer < size() ? Ranks{static_cast<int>(peer)} : Ranks();
    }

    /// With where to find them: "rank 2 (node1, pid 4711)", "ranks 2-5 (first: node1, pid 4711)".
    [[nodiscard]] std::string locate(const Ranks &ranks) const {
        const Testimony &first = ranks_[ranks[0]];
        return fmt::format("{} ({}{}{})", name_ranks(ranks),
                           ranks.size() == 1 ? "" : "first: ", first.host,
                           first.pid == 0 ? "" : fmt::format(", pid {}", first.pid));
    }

    [[nodiscard]] std::string describe(const Wait &wait) const {
        std::string text =
            fmt::format("for {:.0f} s, {} {} in ", wait.seconds, name_ranks(wait.waiters),
                        wait.waiters.size() == 1 ? "waits" : "wait");
        if (wait.kind == "flush") {
            return text + fmt::format("a flush of {} in {}", name_peer(wait.peer), wait.comm_name);
        }
        if (wait.kind == "lock") {
            text += fmt::format("line for the {} lock of {} in {}", wait.operation,
                                name_peer(wait.peer), wait.comm_name);
            if (wait.blockers.empty()) { return text; }
            return text + fmt::format("; {} {} it", locate(wait.blockers),
                                      wait.blockers.size() == 1 ? "holds" : "hold");
        }
        if (!wait.peer.empty()) {
            return text + fmt::format("{} {} {}", wait.kind, wait.kind == "send" ? "to" : "from",
                                      name_envelope(wait.peer, wait.tag, wait.comm_name));
        }
        Ranks absent = wait.blockers;
        if (wait.kind == "collective") {
            text += fmt::format("{} #{} on {}", wait.operation, wait.number, wait.comm_name);
            for (const Wait *other : others_on_communicator(wait)) {
                if (other->number != wait.number) { continue; }
                text += fmt::format("; {} called {} instead", locate(other->waiters), other->operation);
                absent = without(absent, other->waiters);
            }
        } else {
            text += wait.kind;
        }
        if (absent.empty()) { return text; }
        const bool one = absent.size() == 1;
        if (wait.kind == "collective" && !holds_everyone(wait.operation)) {
            return text + fmt::format("; {} {} not in it", locate(absent), one ? "is" : "are");
        }
        return text + fmt::format("; {} {} not entered it", locate(absent), one ? "has" : "have");
    }

    /// The ranks that wait for nothing. Those that others wait for come last, as the culprits.
    [[nodiscard]] Words bystanders() const {
        std::map<std::pair<bool, decltype(activity({}))>, Ranks> groups;
        for (int rank = 0; rank < size(); ++rank) {
            if (waits_of_[rank].empty()) {
                groups[{!blocked_by_[rank].empty(), activity(ranks_[rank])}].push_back(rank);
            }
        }
        Words lines;
        for (const auto &[key, ranks] : groups) {
            const auto &[culprit, doing] = key;
            lines.push_back(fmt::format("{}{} {}", culprit ? "culprit: " : "", locate(ranks),
                                        ranks.size() == 1 ? doing.first : doing.second));
        }
        return lines;
    }

    /// A wait may yet end if all its blockers may go on, and a rank may go on if any of its waits may
    /// end. Whoever is left can never go on.
    [[nodiscard]] std::vector<bool> find_stuck() const {
        std::vector<bool> stuck(size(), true);
        Ranks released;
        const auto release = [&](const Ranks &ranks) {
            for (const int rank : ranks) {
                if (stuck[rank]) { released.push_back(rank); }
                stuck[rank] = false;
            }
        };
        std::map<const Wait *, size_t> stuck_blockers;
        for (const Wait &wait : waits_) {
            if ((stuck_blockers[&wait] = wait.blockers.size()) == 0) { release(wait.waiters); }
        }
        for (int rank = 0; rank < size(); ++rank) {
            if (waits_of_[rank].empty() || awaits_network_[rank]) { release({rank}); }
        }
        while (!released.empty()) {
            const int rank = released.back();
            released.pop_back();
            for (const Wait *wait : blocked_by_[rank]) {
                if (--stuck_blockers[wait] == 0) { release(wait->waiters); }
            }
        }
        return stuck;
    }

    /// Each stuck rank waits for another, so following them must lead into a cycle.
    [[nodiscard]] Words deadlocks() const {
        const std::vector<bool> stuck = find_stuck();
        std::vector<bool> seen(size());
        Words lines;
        for (int start = 0; start < size(); ++start) {
            std::vector<int> path;
            int rank = start;
            while (stuck[rank] && !seen[rank]) {
                seen[rank] = true;
                path.push_back(rank);
                const Ranks &blockers = waits_of_[rank][0]->blockers;
                rank = *std::find_if(blockers.begin(), blockers.end(),
                                     [&](int other) { return stuck[other]; });
            }
            path.erase(path.begin(), std::find(path.begin(), path.end(), rank));
            if (!path.empty()) { lines.push_back(describe_cycle(path)); }
        }
        return lines;
    }

    [[nodiscard]] std::string describe_cycle(const std::vector<int> &cycle) const {
        constexpr size_t most_shown = 12;
        std::string text = "deadlock: ranks wait for each other in a cycle: ";
        for (size_t i = 0; i < std::min(cycle.size(), most_shown); ++i) {
            text += fmt::format("{} -> ", cycle[i]);
        }
        if (cycle.size() > most_shown) {
            text += fmt::format("({} more) -> ", cycle.size() - most_shown);
        }
        // Ranks answer at slightly different times, so a healthy exchange can look like a cycle.
        const bool fresh = std::any_of(cycle.begin(), cycle.end(),
                                       [&](int rank) { return waits_of_[rank][0]->seconds < 1; });
        return text + fmt::format("{}{}", cycle[0], fresh ? " (unless a message is on its way)" : "");
    }

    const std::vector<Testimony> &ranks_;
    std::vector<Wait> waits_;
    std::map<std::pair<std::string, std::string>, Ranks> holders_; ///< By window and target.
    Words unmatched_;
    Words dials_;
    Words stalls_;
    std::map<std::pair<int, int>, LinkState> links_;    ///< By rank and peer.
    std::vector<bool> awaits_network_;                  ///< By rank. If so, it is in no deadlock.
    std::vector<std::vector<const Wait *>> waits_of_;   ///< By rank.
    std::vector<std::vector<const Wait *>> blocked_by_; ///< By rank: the waits that it holds up.
};

} // namespace

Words hang_report(const std::vector<Testimony> &ranks) { return Analysis(ranks).report(); }

} // namespace weft::run
