#include "coll/job.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <filesystem>
#include <weft/kit/fd.hpp>

#include "base/text.hpp"
#include "coll/operations.hpp"

namespace conform {
namespace {

/// Sits between libweft and the plugin. Without it, a plugin that declined every call would pass on the
/// strength of the others.
struct Spy {
    struct Attachment {
        int ranks;
        int remote_ranks;
        uint64_t offers;
    };
    static inline weft_coll_ops real;
    static inline weft_coll_ops watched;
    static inline std::vector<Attachment> attachments;
    static inline uint64_t served = 0;

    static weft_result attach(weft_coll *coll, const weft_team *team, weft_module **module,
                              uint64_t *offers) {
        const weft_result result = real.attach(coll, team, module, offers);
        attachments.push_back({team->ranks, team->remote_ranks, result == WEFT_OK ? *offers : 0});
        return result;
    }

    static weft_result start(weft_module *module, weft_call *call) {
        const uint64_t operation = WEFT_OFFER(call->operation);
        const weft_result result = real.start(module, call);
        if (result != WEFT_DECLINED) { served |= operation; }
        return result;
    }

    /// libweft will load the same copy of the file, and find this table in its descriptor.
    static void install(Rank &rank) {
        watched = real = rank.library().ops<weft_coll_ops>();
        watched.size = sizeof watched;
        watched.attach = attach;
        watched.start = start;

        void *file = dlopen(rank.options.plugin.c_str(), RTLD_NOW | RTLD_NOLOAD);
        const void **slot = &static_cast<weft_plugin *>(dlsym(file, "weft_plugin_v1"))->ops;
        const uintptr_t page =
            reinterpret_cast<uintptr_t>(slot) & -static_cast<uintptr_t>(getpagesize());
        weft::kit::check(mprotect(reinterpret_cast<void *>(page), 1, PROT_READ | PROT_WRITE),
                         "mprotect");
        *slot = &watched;
    }
};

std::string spell(const std::vector<int> &ranks, bool by_host) {
    if (!by_host) { return std::to_string(ranks.size()); }
    std::string hosts;
    for (const int rank : ranks) { hosts += static_cast<char>('a' + host_of_rank.at(rank)); }
    return hosts;
}

} // namespace

Job::Job(Rank &own, Hosts hosts, const std::function<void()> &adjust) : rank(own), hosts_(hosts) {
    const char *launcher_rank = getenv("PMI_RANK");
    rank.rank = launcher_rank != nullptr ? std::atoi(launcher_rank) : 0;
    if (hosts == Hosts::three && rank.options.hosts.empty()) {
        setenv("WEFT_HOST_ID", spell({rank.rank}, true).c_str(), 1);
    }

    Spy::install(rank);
    const std::string name = rank.library().descriptor().name;
    const std::string folder = std::filesystem::path(rank.options.plugin).parent_path();
    const weft::Settings settings(library_folder());
    setenv("WEFT_PLUGIN_PATH", (folder + ":" + settings["PLUGIN_PATH"].text).c_str(), 1);
    setenv("WEFT_COLL", name.c_str(), 1);
    setenv((weft::variable_prefix("coll", name) + "PRIORITY").c_str(), "1000", 1);
    if (adjust) { adjust(); }

    rank.stop_watching();
    require_success(weft_init(WEFT_THREADS_SERIALIZED), "weft_init");
    rank.ranks = weft_comm_size(weft_world());
}

void Job::require_success(weft_error error, std::string_view what) {
    if (error != WEFT_SUCCESS) { rank.fail(fmt::format("{} to succeed", what), weft_error_message()); }
}

/// An allreduce of bits, by plain messages.
uint64_t Job::combine(uint64_t bits) {
    weft_comm *world = weft_world();
    rank.stop_watching();
    if (rank.rank != 0) {
        require_success(weft_send(world, 0, 0, &bits, sizeof bits), "a send");
        require_success(weft_recv(world, 0, 0, &bits, sizeof bits, nullptr), "a receive");
        return bits;
    }
    for (int other = 1; other < rank.ranks; ++other) {
        uint64_t more = 0;
        require_success(weft_recv(world, other, 0, &more, sizeof more, nullptr), "a receive");
        bits |= more;
    }
    for (int other = 1; other < rank.ranks; ++other) {
        require_success(weft_send(world, other, 0, &bits, sizeof bits), "a send");
    }
    return bits;
}

Group Job::make_group(const Members &members) {
    const int side = std::count(members.second.begin(), members.second.end(), rank.rank) > 0 ? 1 : 0;
    const std::vector<int> &own = side == 0 ? members.first : members.second;
    const std::vector<int> &other = side == 0 ? members.second : members.first;
    const bool by_host = hosts_ == Hosts::three && rank.options.hosts.empty();
    const std::string name = fmt::format(fmt::runtime(by_host ? "ranks on hosts {}{}" : "{}{} ranks"),
                                         spell(members.first, by_host),
                                         other.empty() ? "" : " + " + spell(members.second, by_host));
    rank.expect("a first barrier among " + name);

    const uint64_t served = Spy::served;
    Spy::attachments.clear();
    weft_comm *comm = nullptr;
    require_success(
        weft_comm_from_ranks(weft_world(), own.data(), static_cast<int>(own.size()), groups_, &comm),
        "making a communicator");
    if (!other.empty()) {
        weft_comm *local = comm;
        require_success(weft_intercomm_create(local, 0, weft_world(), other[0], groups_, &comm),
                        "making an intercommunicator");
        weft_comm_free(local);
    }
    require_success(weft_barrier(comm, nullptr), "a barrier among " + name);
    Spy::served = served;

    Group group{comm, weft_comm_rank(comm), weft_comm_size(comm), weft_comm_remote_size(comm), side, 0,
                name};
    for (const auto &[ranks, remote_ranks, offers] : Spy::attachments) {
        if (ranks == group.size && remote_ranks == group.remote) {
            group.offers = offers;
            return group;
        }
    }
    rank.require(group.size == 1, "libweft to offer the plugin a communicator",
                 "no `attach`: is the file named for the plugin?");
    return group;
}

void Job::on(const Members &members, const std::function<void(const Group &)> &body) {
    ++groups_;
    const auto among = [&](const std::vector<int> &ranks) {
        return std::find(ranks.begin(), ranks.end(), rank.rank) != ranks.end();
    };
    if (among(members.first) || among(members.second)) {
        const Group group = make_group(members);
        body(group);
        require_success(weft_comm_free(group.comm), "freeing a communicator");
    }
    combine(0);
}

void Job::finish() {
    const uint64_t served = combine(Spy::served);
    rank.expect("weft_finalize to return");
    require_success(weft_finalize(), "weft_finalize");
    if (served == 0) { return rank.lacks("it serves no such call"); }

    std::vector<std::string> names;
    for (size_t operation = 0; operation < operation_names.size(); ++operation) {
        if ((served & WEFT_OFFER(operation)) != 0) { names.emplace_back(operation_names[operation]); }
    }
    rank.fact("served", weft::join(names));
}

} // namespace conform
