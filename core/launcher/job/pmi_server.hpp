// The server side of the PMI-1 wire protocol. It does no I/O: bytes come in, and events go out.
#pragma once

#include <set>
#include <unordered_map>

#include "options/options.hpp"

namespace weft::run {

struct SpawnRequest {
    std::vector<Context> contexts;
    Environment preput; ///< Keys that the children find in their store.
};

/// What a job's ranks may ask about it.
struct PmiJob {
    std::string name;
    Words hosts;                   ///< Those that have a rank, in order of their first.
    std::vector<int> host_of_rank; ///< Indexes `hosts`.
    int64_t universe = 0;
    Environment store{};
};

/// The value of PMI_process_mapping, in full and in plain blocks: Intel MPI reads no shorter form.
std::string process_mapping(const std::vector<int> &host_of_rank);

/// Clients are named by the launcher's numbers for its processes.
class PmiServer {
public:
    class Events {
    public:
        virtual void pmi_reply(uint32_t client, std::string lines) = 0;
        virtual void pmi_session(uint32_t client, bool open) = 0;
        virtual void pmi_abort(uint32_t client, int status, std::string_view message) = 0;
        /// To be answered with `spawn_result`.
        virtual void pmi_spawn(uint32_t client, SpawnRequest request) = 0;
        /// A barrier has failed for want of `absent`, which has ended.
        virtual void pmi_barrier_failed(uint32_t absent) = 0;
        virtual void pmi_warning(uint32_t client, const std::string &text) = 0;

    protected:
        ~Events() = default;
    };

    explicit PmiServer(Events &events) : events_(events) {}

    /// Its ranks are the clients from `first` on, and `programs` says which each of them runs.
    void add_job(PmiJob job, uint32_t first, const std::vector<int> &programs);

    /// Refuses a request past the limits.
    void receive(uint32_t client, std::string_view bytes);

    /// The reply to a request to get a key, which an agent will keep for others.
    std::string look_up(std::string_view request);

    /// Weft reads `msg=` to the end of the line. Other clients stop at a space, and get underscores.
    void allow_spaces(uint32_t client, bool allowed) { clients_.at(client).reads_spaces = allowed; }

    /// Success if `error` is empty.
    void spawn_result(uint32_t client, std::string_view error);

    /// The process has ended. A job is forgotten with its last.
    void remove(uint32_t client);

private:
    struct Group : PmiJob {
        uint32_t first = 0;
        size_t alive = 0;
        std::set<uint32_t> in_barrier{};
        uint32_t absent = 0; ///< The first member to end.
    };
    struct Client {
        Group *group;
        int program;
        Lines lines{};
        std::optional<Environment> block{}; ///< The fields of a spawn request, until its "endcmd".
        std::vector<Environment> blocks{};  ///< One for each program.
        size_t spawn_bytes = 0;
        bool reads_spaces = false;
    };

    std::string answer(uint32_t id, Client &client, std::string_view line);
    std::string answer_store(const Client *client, std::string_view command, const Fields &fields);
    std::string answer_names(std::string_view command, const Fields &fields);
    void add_to_spawn(uint32_t id, Client &client, std::string_view line);
    void settle_barrier(Group &group);

    Events &events_;
    std::map<std::string, Group, std::less<>> groups_;
    std::unordered_map<uint32_t, Client> clients_;
    Environment services_;
    std::set<std::string> unknown_commands_;
};

} // namespace weft::run
