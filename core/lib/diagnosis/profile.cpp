#include "diagnosis/profile.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/codec.hpp"
#include "base/text.hpp"
#include "coll/exchange.hpp"
#include "diagnosis/report.hpp"

namespace weft {
namespace {

// These bound a rank's record, and so the memory of rank 0.
constexpr size_t most_gatherings = 256;
constexpr size_t most_peers = 1024;

double in_seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

bool is_one_of(const std::string &text, std::string_view words) {
    const std::vector<std::string> list = split_list(words);
    return std::ranges::find(list, lower_case(text)) != list.end();
}

std::string path_for(Network &network) {
    const std::string &text = network.settings["PROFILE"].text;
    if (is_one_of(text, "1 yes true on")) { return {}; }
    std::filesystem::path path = std::filesystem::absolute(text);
    const std::string ending = path.extension();
    if (!is_one_of(ending, ".json .html")) {
        throw Error(WEFT_ERR_SETTING,
                    "WEFT_PROFILE={} is neither 0, 1, nor a file that ends in .json or .html", text);
    }
    const weft_name own = network.card.name;
    if (network.modex.info().parent != nullptr) {
        path.replace_extension(fmt::format("{:x}{}", own.job, ending));
    }
    if (own.rank == 0 && !kit::Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666))) {
        throw Error(WEFT_ERR_SETTING, "cannot write the profile {}: {}", path.string(),
                    strerror(errno));
    }
    return path;
}

template <class Value> void keep_largest(std::vector<std::pair<uint64_t, Value>> &by_rank) {
    std::ranges::sort(by_rank, std::greater(), [](const auto &entry) { return entry.second; });
    by_rank.resize(std::min(by_rank.size(), most_peers));
}

} // namespace

bool Profile::is_wanted(const Settings &settings) {
    const std::string &text = settings["PROFILE"].text;
    return !text.empty() && !is_one_of(text, "0 no false off");
}

Profile::Profile(Collectives &collectives)
    : collectives_(collectives), path_(path_for(collectives.network)) {
    collectives.engine.handlers.on_wait = std::bind_front(&Profile::on_wait, this);
}

void Profile::add_function(const char *name, uint64_t calls, uint64_t bytes, double seconds) {
    Function &function = functions_[name];
    function.calls += calls;
    function.bytes += bytes;
    function.seconds += seconds;
}

void Profile::on_attached(Team &team) {
    const Comm &comm = team.comm;
    const uint64_t key = comm.local->fingerprint() + (comm.remote ? comm.remote->fingerprint() : 0);
    if (comm.root == &comm && (gatherings_.size() < most_gatherings || gatherings_.contains(key))) {
        team.waited =
            &gatherings_.try_emplace(key, Gathering{comm.member_count()}).first->second.waited;
    }
}

/// A wait is put down to the request that ended it.
void Profile::on_wait(Waiter &waiter, bool over) {
    const auto requests = waiter.activity.requests;
    size_t &late = waiter.late;
    const auto is_pending = [](const Request *request) {
        return request != nullptr && !request->done();
    };
    if (!over) {
        while (late + 1 < requests.size() && !is_pending(requests[late])) { ++late; }
        return;
    }
    const Clock::duration time = Clock::now() - waiter.began;
    waited_ += time;
    if (!waiter.activity.needs_all) {
        late = std::ranges::find_if(
                   requests,
                   [](const Request *request) { return request != nullptr && request->done(); }) -
               requests.begin();
    }
    if (late < requests.size() && requests[late] != nullptr) { charge(*requests[late], time); }
}

void Profile::charge(const Request &request, Clock::duration time) {
    const Comm *comm = collectives_.communicators.find(request.envelope.context);
    if (comm == nullptr) { return; }
    if (request.peer == nullptr && request.envelope.source >= 0) {
        const Team *team = Team::of(*comm);
        if (team != nullptr && team->waited != nullptr) { *team->waited += time; }
    } else if (request.peer != nullptr && !comm->remote && !comm->local->reaches_other_jobs()) {
        waited_for_[request.peer->name.rank] += time;
    }
}

/// report_profile reads it.
std::string Profile::record() const {
    Network &network = collectives_.network;
    Writer out;
    out.text(network.card.host_name).text(program_invocation_short_name);
    out.raw(in_seconds(Clock::now() - began_)).raw(in_seconds(waited_));

    out.number(functions_.size());
    for (const auto &[name, function] : functions_) {
        out.text(name).number(function.calls).number(function.bytes).raw(function.seconds);
    }

    const std::vector<Carried> plugins = carried_by_plugins(collectives_);
    out.number(plugins.size());
    for (const Carried &carried : plugins) {
        out.text(carried.plugin)
            .number(carried.is_collective ? 1 : 0)
            .number(carried.count)
            .number(carried.bytes);
    }

    std::vector<std::pair<uint64_t, std::pair<uint64_t, uint64_t>>> sent;
    network.directory.for_each([&](const Peer &peer) {
        const weft_traffic traffic = peer.traffic();
        if (!peer.foreign() && traffic.messages > 0) {
            sent.push_back({peer.name.rank, {traffic.bytes, traffic.messages}});
        }
    });
    keep_largest(sent);
    out.number(sent.size());
    for (const auto &[rank, traffic] : sent) {
        out.number(rank).number(traffic.second).number(traffic.first);
    }

    std::vector<std::pair<uint64_t, Clock::duration>> waits(waited_for_.begin(), waited_for_.end());
    keep_largest(waits);
    out.number(waits.size());
    for (const auto &[rank, time] : waits) { out.number(rank).raw(in_seconds(time)); }

    out.number(gatherings_.size());
    for (const auto &[key, gathering] : gatherings_) {
        out.raw(key).number(gathering.members).raw(in_seconds(gathering.waited));
    }
    return out.take();
}

void Profile::conclude() {
    collectives_.engine.handlers.on_wait = nullptr;
    try {
        std::vector<std::string> records;
        run_own_call(collectives_, *collectives_.communicators.world, "profile",
                     [&](Call &call) { return gather(call, record(), records); });
        if (!records.empty()) { report_profile(records, path_); }
    } catch (const Error &error) {
        if (collectives_.network.card.name.rank == 0) {
            print_line(fmt::format("the profile is lost: {}", error.what()));
        }
    }
}

} // namespace weft
