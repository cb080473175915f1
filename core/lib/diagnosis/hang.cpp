// What this process waits for. It is worked out from the queues when asked, so waiting records nothing.
#include <unistd.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "coll/call.hpp"
#include "diagnosis/report.hpp"

namespace weft {
namespace {

constexpr size_t most_findings = 32;
constexpr size_t most_links = 64;
constexpr size_t most_locks = 1024;

/// One fact, as fields for the launcher and in words for people.
struct Finding {
    std::string fields;
    std::string words;
};

std::string process_field(const Channel *peer) {
    return peer != nullptr ? peer->control_name() : "any";
}

std::string tag_text(int32_t tag) { return tag < 0 ? "any" : std::to_string(tag); }

std::string context_name(const Communicators &communicators, uint64_t context) {
    const Comm *comm = communicators.find(context);
    return comm != nullptr ? comm->name : "a collective or an unknown communicator";
}

Finding describe_message(const Communicators &communicators, const Request &request, const char *kind,
                         int64_t seconds) {
    const std::string comm = context_name(communicators, request.envelope.context);
    const std::string tag = tag_text(request.envelope.tag);
    return {fmt::format("wait in={} seconds={} peer={} tag={} text={}", kind, seconds,
                        process_field(request.peer), tag, comm),
            fmt::format("{} {} {} with tag {} on {}", kind, request.sending ? "to" : "from",
                        request.peer != nullptr ? request.peer->describe() : "any rank", tag, comm)};
}

Finding describe_call(const Call &call, int64_t seconds) {
    const Comm &comm = call.comm;
    std::vector<uint64_t> members;
    for (int index = 0; index < comm.member_count(); ++index) {
        const weft_name name = comm.member_name(index);
        if (!call.team.collectives.network.is_foreign(name)) { members.push_back(name.rank); }
    }
    std::sort(members.begin(), members.end());
    return {
        fmt::format("wait in=collective seconds={} comm={:x} number={} operation={} members={} text={}",
                    seconds, comm.id, call.number, call.name(), format_ranges(members), comm.name),
        fmt::format("{} #{} on {}", call.name(), call.number, comm.name)};
}

/// Every message under way. A request can be in two places.
std::set<const Request *> open_messages(Messenger &messenger) {
    std::set<const Request *> open;
    for (const auto &list : {messenger.matcher.receives(), messenger.tokens.holders()}) {
        open.insert(list.begin(), list.end());
    }
    messenger.for_each_channel([&](Channel &peer) {
        for (List<Request> *list : {&peer.backlog, &peer.held, &peer.transfers}) {
            for (const Request &request : *list) { open.insert(&request); }
        }
        if (peer.assembling != nullptr) { open.insert(peer.assembling); }
    });
    return open;
}

const char *mode_name(weft_lock_mode mode) { return mode == WEFT_LOCK_SHARED ? "shared" : "exclusive"; }

Finding describe_window_wait(const Window &window, const Window::Wait &wait, int64_t seconds) {
    const int rank =
        wait.rank != WEFT_ALL_RANKS ? wait.rank : window.busy_rank().value_or(window.comm.rank);
    const Channel &target = window.comm.target(rank);
    const std::string kind = wait.mode ? fmt::format("lock mode={}", mode_name(*wait.mode)) : "flush";
    const std::string words = wait.mode ? fmt::format("{} lock", mode_name(*wait.mode)) : "flush";
    return {fmt::format("wait in={} seconds={} comm={:x} peer={} text={}", kind, seconds,
                        window.comm.id, process_field(&target), window.name),
            fmt::format("{} of {} in {}", words, target.describe(), window.name)};
}

std::vector<Finding> find_locks(const Windows &windows) {
    std::vector<Finding> findings;
    for (const auto &[id, window] : windows.all()) {
        for (const auto &[rank, mode] : window->held) {
            if (findings.size() == most_locks) { return findings; }
            const Channel &target = window->comm.target(rank);
            findings.push_back({fmt::format("holds mode={} comm={:x} peer={}", mode_name(mode), id,
                                            process_field(&target)),
                                fmt::format("the {} lock of {} in {}", mode_name(mode),
                                            target.describe(), window->name)});
        }
    }
    return findings;
}

std::vector<Finding> find_waits(const Windows &windows, const Waiter &waiter) {
    const Communicators &communicators = windows.collectives.communicators;
    const Activity &activity = waiter.activity;
    const int64_t seconds =
        std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - waiter.began).count();
    if (activity.name == std::string_view("probe")) {
        return {describe_message(communicators, *activity.requests[0], "probe", seconds)};
    }

    for (const auto &[id, window] : windows.all()) {
        for (const Window::Wait &wait : window->waits) {
            if (wait.activity == &activity) { return {describe_window_wait(*window, wait, seconds)}; }
        }
    }
    const std::set<const Request *> awaited(activity.requests.begin(), activity.requests.end());
    const auto is_awaited = [&](const Request *request) {
        return *activity.name == '\0' && awaited.contains(&request->whole());
    };
    std::vector<Finding> findings;
    for (const auto &[id, comm] : communicators.all()) {
        if (!comm->team) { continue; }
        CallQueue &calls = Team::of(*comm)->calls;
        bool holds_up = calls.current != nullptr && is_awaited(&calls.current->request);
        for (const Call &later : calls.waiting) { holds_up |= is_awaited(&later.request); }
        if (holds_up) { findings.push_back(describe_call(*calls.current, seconds)); }
    }
    for (const Request *request : open_messages(communicators.messenger)) {
        if (findings.size() >= most_findings || !is_awaited(request)) { continue; }
        findings.push_back(
            describe_message(communicators, *request, request->sending ? "send" : "receive", seconds));
    }
    if (findings.empty()) {
        const char *name = *activity.name != '\0' ? activity.name : "request";
        findings.push_back({fmt::format("wait in={} seconds={}", name, seconds), name});
    }
    return findings;
}

std::vector<Finding> find_unmatched(const Communicators &communicators) {
    struct Pile {
        const Message *sample = nullptr;
        uint64_t count = 0;
        uint64_t bytes = 0;
    };
    std::map<std::tuple<uint64_t, int32_t, int32_t>, Pile> piles;
    for (const Message *message : communicators.messenger.matcher.messages()) {
        const auto [context, tag, source] = message->envelope;
        if (message->peer == nullptr || communicators.find(context) == nullptr) { continue; }
        Pile &pile = piles[{context, source, tag}];
        pile = {message, pile.count + 1, pile.bytes + message->size};
    }
    std::vector<Finding> findings;
    for (const auto &[key, pile] : piles) {
        if (findings.size() == most_findings) { break; }
        const Message &sample = *pile.sample;
        const std::string comm = context_name(communicators, sample.envelope.context);
        findings.push_back(
            {fmt::format("unmatched count={} peer={} tag={} bytes={} text={}", pile.count,
                         process_field(sample.peer), sample.envelope.tag, pile.bytes, comm),
             fmt::format("{} from {} with tag {} on {}, {} bytes in all", pile.count,
                         sample.peer->describe(), sample.envelope.tag, comm, pile.bytes)});
    }
    return findings;
}

std::vector<Finding> find_dials(Messenger &messenger) {
    std::vector<Finding> findings;
    messenger.for_each_channel([&](Channel &peer) {
        if (peer.out != nullptr) { return; } // Nothing waits for a further rail.
        for (const Link &link : peer.links) {
            if (link.state != Link::State::dialling || findings.size() == most_findings) { continue; }
            const std::string &transport = link.device.plugin.name;
            findings.push_back(
                {fmt::format("dialling peer={} text={}", process_field(&peer), transport),
                 fmt::format("{} over {}", peer.describe(), transport)});
        }
    });
    return findings;
}

/// The peers of the messages under way first, then others that have a link.
std::vector<Channel *> linked_peers(Messenger &messenger) {
    std::set<const Channel *> involved;
    for (const Request *request : open_messages(messenger)) { involved.insert(request->peer); }
    std::vector<Channel *> peers;
    messenger.for_each_channel([&](Channel &peer) {
        if (peer.out != nullptr) { peers.push_back(&peer); }
    });
    std::ranges::stable_partition(peers, [&](const Channel *peer) { return involved.contains(peer); });
    peers.resize(std::min(peers.size(), most_links));
    return peers;
}

/// It has words only if this process can tell by itself that the transport holds something.
Finding describe_link(Channel &peer) {
    const Link &link = *peer.out;
    const bool lacks_credit = peer.allowance == Channel::Allowance::asked && link.is_clear();
    const auto count = [](List<Request> &list) {
        int64_t length = 0;
        for (auto at = list.begin(); at != list.end(); ++at) { ++length; }
        return length;
    };
    const int64_t refused = std::ssize(link.controls) + (lacks_credit ? 0 : count(peer.backlog));
    const int64_t transfers = count(peer.transfers);
    const auto report = link.inspect();
    const std::string own_line =
        report && report->line[0] != '\0' ? fmt::format(": {}", report->line) : "";
    const std::string transport = link.path() + own_line;

    Finding finding{fmt::format("link peer={} sent={} received={} refused={} transfers={} text={}",
                                peer.control_name(), peer.frames_sent, peer.frames_received, refused,
                                transfers, transport),
                    {}};
    if (refused > 0 || transfers > 0 || link.holding) {
        finding.words = fmt::format("{}, with {} held, {} refused and {} in transfer ({})",
                                    peer.describe(), count(peer.held), refused, transfers, transport);
    }
    return finding;
}

// Each line names the rank, since the lines of many ranks are mixed in one output.
void report_hang(const Windows &windows, const Waiter &waiter) {
    const Communicators &communicators = windows.collectives.communicators;
    const Network &network = communicators.messenger.network;
    const std::string who = fmt::format("{} (pid {})", network.describe_self(), getpid());
    const int64_t seconds = network.settings["HANG_SECONDS"].number;
    for (const Finding &finding : find_waits(windows, waiter)) {
        print_line(fmt::format("{} has waited {} s in {}", who, seconds, finding.words));
    }
    for (const Finding &finding : find_locks(windows) | std::views::take(most_findings)) {
        print_line(fmt::format("{} holds {}", who, finding.words));
    }
    for (const Finding &finding : find_unmatched(communicators)) {
        print_line(fmt::format("{} has unmatched messages: {}", who, finding.words));
    }
    for (const Finding &finding : find_dials(communicators.messenger)) {
        print_line(fmt::format("{} is still connecting to {}", who, finding.words));
    }
    for (Channel *peer : linked_peers(communicators.messenger)) {
        const std::string words = describe_link(*peer).words;
        if (!words.empty()) { print_line(fmt::format("{} waits for its transport to {}", who, words)); }
    }
}

void answer_launcher(const Windows &windows) {
    const Communicators &communicators = windows.collectives.communicators;
    Network &network = communicators.messenger.network;
    const auto say = [&](const std::vector<Finding> &findings) {
        for (const Finding &finding : findings) { network.control.say(finding.fields); }
    };
    if (network.engine.in_background) { network.control.say("computing"); }
    for (const Waiter &waiter : network.engine.waiters) { say(find_waits(windows, waiter)); }
    say(find_locks(windows));
    say(find_unmatched(communicators));
    say(find_dials(communicators.messenger));
    for (Channel *peer : linked_peers(communicators.messenger)) { say({describe_link(*peer)}); }
    network.control.say("end");
}

} // namespace

void report_hangs(Windows &windows) {
    Network &network = windows.messenger.network;
    network.engine.handlers.on_hang = [&](const Waiter &waiter) { report_hang(windows, waiter); };
    network.control.handlers["report"] = [&](Control::Order) { answer_launcher(windows); };
}

} // namespace weft
