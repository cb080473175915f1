// A client of the PMI-1 wire protocol, which weftrun, Hydra and srun --mpi=pmi2 all serve.
//
// It never probes for PMI-2 or version 1.2, and sends no optional command: some servers answer what
// they do not know by killing the job.
#include <fmt/core.h>

#include <algorithm>
#include <weft/kit/launch.hpp>
#include <weft/kit/modex.hpp>

#include "connection.hpp"

namespace weft::pmi {
namespace {

Connection find_launcher() {
    kit::Launch::decline_if_inherited();
    if (const int fd = kit::Launch::pmi_fd(); fd >= 0) { return Connection(fd); }
    if (const std::string port = kit::variable("PMI_PORT"); !port.empty()) { return Connection(port); }
    const std::string fd = kit::variable("PMI_FD");
    throw kit::Declined(fd.empty() ? "neither PMI_FD nor PMI_PORT is set"
                                   : fmt::format("PMI_FD={} is not an open socket", fd));
}

bool has_empty_argument(const weft_spawn_request &request) {
    for (uint32_t i = 0; i < request.program_count; ++i) {
        for (const char *const *word = request.programs[i]->argv; *word != nullptr; ++word) {
            if (**word == '\0') { return true; }
        }
    }
    return false;
}

class Client {
public:
    Client(const weft_host & /*host*/, weft_job_info &info) : launcher_(find_launcher()) {
        find_place(info);
        kit::Launch::claim();
        const Reply greeting = require("cmd=init pmi_version=1 pmi_subversion=1\n", "response_to_init");
        hydra5_ = greeting.field("pmi_subversion") == "2";
        max_value_ = number(require("cmd=get_maxes\n", "maxes"), "vallen_max").value_or(max_request);
        job_ = require("cmd=get_my_kvsname\n", "my_kvsname").field("kvsname");
        if (job_.empty()) { throw std::runtime_error("the launcher gave the job no name"); }
        // Intel's Hydra names a job only by its own pid, which jobs on other hosts may share.
        name_ = fmt::format("{} {}", job_, kit::variable("I_MPI_HYDRA_UUID"));
        info.name = name_.c_str();
        info.fd = launcher_.fd();
        describe_job(info);
    }

    /// A rank that leaves in the middle of a fence says no goodbye, so that the launcher ends the job.
    ~Client() {
        try {
            if (awaited_.empty()) { launcher_.ask("cmd=finalize\n", "finalize_ack"); }
        } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): nobody is left to tell
        }
    }

    void put(const char *key, weft_bytes value) {
        const auto request = [&](size_t part, std::string_view word) {
            return fmt::format("cmd=put kvsname={} key={} value={}\n", job_, full_key(rank_, key, part),
                               word);
        };
        const size_t overhead = std::min(request(WEFT_MAX_MODEX_VALUE, "").size(), max_request);
        const size_t room = std::min(max_request - overhead, max_value_ - 1);
        size_t part = 0;
        for (const std::string &word : encode_value(value, room)) {
            require(request(part++, word), "put_result");
        }
    }

    void fence() {
        launcher_.send("cmd=barrier_in\n");
        awaited_ = "barrier_out";
    }

    bool progress() {
        if (awaited_.empty()) { return true; }
        const std::optional<Reply> reply = launcher_.poll(awaited_);
        if (!reply) { return false; }
        awaited_ = {};
        if (!reply->succeeded()) { throw std::runtime_error("the launcher says: " + reply->reason()); }
        return true;
    }

    const std::string *get(uint32_t rank, const char *key) {
        value_.clear();
        for (size_t part = 0;; ++part) {
            const std::string word = look_up(full_key(rank, key, part));
            if (word.empty() && part == 0) { return nullptr; }
            if (!decode_word(word, value_)) { return &value_; }
        }
    }

    void abort(int status, const char * /*message*/) {
        launcher_.send(fmt::format("cmd=abort exitcode={}\n", status));
        // If this process ended first, the launcher might report that in place of the abort.
        launcher_.linger(1000);
    }

    void spawn(const weft_spawn_request &request) {
        // Slurm queues the children as a new step, and with no CPU to spare never answers.
        if (job_ == kit::variable("PMI_JOBID") && !kit::variable("SLURM_STEP_ID").empty()) {
            throw std::runtime_error("srun cannot spawn; start the job with weftrun in the allocation");
        }
        std::string commands;
        for (uint32_t i = 0; i < request.program_count; ++i) {
            kit::check_startable(*request.programs[i]);
            commands += spawn_command(request, i);
        }
        if (hydra5_ && has_empty_argument(request)) {
            throw std::runtime_error(
                "this launcher ends the job if an argument is empty; weftrun does not");
        }
        launcher_.send(commands);
        awaited_ = "spawn_result";
    }

private:
    static std::optional<uint32_t> number(const Reply &reply, std::string_view field) {
        return kit::whole_number(reply.field(field));
    }

    /// PMI has one table for the whole job.
    static std::string full_key(uint32_t rank, const char *key, size_t part) {
        return fmt::format("weft.{}.{}.{}", rank, key, part);
    }

    Reply require(std::string_view request, std::string_view command) {
        Reply reply = launcher_.ask(request, command);
        if (!reply.succeeded()) {
            throw std::runtime_error(fmt::format("the launcher refused {}: {}",
                                                 request.substr(0, request.find_first_of(" \n")),
                                                 reply.reason()));
        }
        return reply;
    }

    /// Empty if there is no such key.
    std::string look_up(std::string_view key) {
        const Reply reply =
            launcher_.ask(fmt::format("cmd=get kvsname={} key={}\n", job_, key), "get_result");
        return std::string(reply.succeeded() ? reply.field("value") : "");
    }

    void find_place(weft_job_info &info) {
        auto rank = kit::whole_number(kit::variable("PMI_RANK"));
        auto ranks = kit::whole_number(kit::variable("PMI_SIZE"));
        if (launcher_.fd() != kit::Launch::pmi_fd()) {
            require(fmt::format("cmd=initack pmiid={}\n", kit::variable("PMI_ID")), "initack");
            ranks = number(launcher_.receive("set"), "size");
            rank = number(launcher_.receive("set"), "rank");
            launcher_.receive("set"); // debug
        }
        if (!rank || !ranks || *rank >= *ranks) {
            throw std::runtime_error(fmt::format("PMI_RANK={} and PMI_SIZE={} give no place in a job",
                                                 kit::variable("PMI_RANK"), kit::variable("PMI_SIZE")));
        }
        info.rank = rank_ = *rank;
        info.ranks = *ranks;
    }

    /// Servers give -1 for what they do not know.
    void describe_job(weft_job_info &info) {
        info.program = number(launcher_.ask("cmd=get_appnum\n", "appnum"), "appnum").value_or(0);
        info.universe =
            number(launcher_.ask("cmd=get_universe_size\n", "universe_size"), "size").value_or(0);
        hosts_ = parse_mapping(look_up("PMI_process_mapping"), info.ranks);
        if (!hosts_.empty()) { info.hosts = hosts_.data(); }
        if (kit::variable("PMI_SPAWNED") == "1") { parent_ = look_up(parent_key); }
        if (!parent_.empty()) { info.parent = parent_.c_str(); }
    }

    Connection launcher_;
    std::string_view awaited_; ///< The reply that ends the fence or spawn under way.
    uint32_t rank_ = 0;
    size_t max_value_ = 0;
    bool hydra5_ = false;
    std::string job_;
    std::string name_;
    std::string parent_;
    std::vector<uint32_t> hosts_;
    std::string value_;
};

} // namespace
} // namespace weft::pmi

const weft_plugin weft_plugin_v1 =
    weft::kit::modex<weft::pmi::Client>({.name = "pmi", .version = PLUGIN_VERSION, .priority = 50});
