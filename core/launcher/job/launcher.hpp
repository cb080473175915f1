// Runs a job, and the jobs that it spawns, from the first agent to the exit status.
//
// launcher.cpp starts ranks and hears from them, ending.cpp decides when and how a job ends, spawn.cpp
// serves spawn requests, and inquiry.cpp gathers hang reports.
#pragma once

#include <list>

#include "install.hpp"
#include "job/console.hpp"
#include "job/hang_report.hpp"
#include "job/link.hpp"
#include "job/pmi_server.hpp"
#include "plan/request.hpp"

namespace weft::run {

class Launcher final : PmiServer::Events {
public:
    Launcher(const Options &options, Request request, const Environment &environment, Install install);

    /// Returns the exit status.
    int run();

private:
    /// The id of rank 0 of the first job, which gets standard input.
    static constexpr uint32_t first_rank = 1;

    struct Job;

    struct Rank {
        Job *job;
        uint32_t id; ///< Names it to agents and to the PMI server.
        int number;
        Place place;
        int pid = 0;
        bool ended = false;
        bool in_pmi = false;  ///< Between PMI's init and finalize.
        bool in_weft = false; ///< Between `hello` and `finalized`.
        bool joined = false;
        bool finalized = false;
        bool failed = false;
        uint64_t hangup = 0; ///< Orders the ranks by their first sign of ending.
        Lines control{};
    };

    struct Job {
        int number = 0; ///< 0 for the one on the command line.
        std::vector<Program> programs{};
        std::vector<Rank> ranks{};
        uint32_t spawner = 0; ///< The id of the rank that asked for it, or 0.
        std::string port{};   ///< Where its ranks find the spawner. It tells one spawn from the next.
        size_t unstarted = 0;
        size_t alive = 0;
        bool abandoned = false; ///< Its spawn has failed, so how its ranks end does not matter.
    };

    /// Why the job fails.
    struct Verdict {
        int status;
        std::string text;
        uint64_t hangup = 0; ///< Of the rank at fault; 0 if no rank is.
    };

    struct WaitingSpawn {
        uint32_t spawner;
        SpawnRequest request;
        Clock::time_point deadline;
    };

    // launcher.cpp
    Link &link_to(uint32_t host);
    void start_first_job();
    [[nodiscard]] std::string setting(const Program &program, const std::string &name) const;
    [[nodiscard]] Program make_program(const Context &context, const std::string &origin) const;
    void start_job(Job job, const std::vector<Place> &places, Environment preput);
    void start_ranks(const Job &job);
    void on_message(uint32_t host, const Message &message);
    void on_started(Rank &rank, const Words &words);
    void on_socket(Rank &rank, const Message &message);
    void on_control(Rank &rank, const std::string &line);
    void after_turn();
    void send(const Rank &rank, Kind kind, std::string payload);
    Rank *find(uint32_t id);
    [[nodiscard]] std::string describe(const Rank &rank) const;
    void pmi_reply(uint32_t client, std::string lines) override;
    void pmi_session(uint32_t client, bool open) override;
    void pmi_warning(uint32_t client, const std::string &text) override;

    // ending.cpp
    void on_signal(int number);
    void on_exited(Rank &rank, int status);
    void on_not_started(Rank &rank, int status, const std::string &why);
    void on_host_lost(uint32_t host, const std::string &why);
    void fail(Rank &rank, int status, const std::string &how);
    void retire(Rank &rank);
    void end_job(Verdict verdict, int first_signal);
    void escalate(int signal);
    void signal_all(int signal);
    int conclude();
    void pmi_abort(uint32_t client, int status, std::string_view message) override;
    void pmi_barrier_failed(uint32_t absent) override;

    // spawn.cpp
    void pmi_spawn(uint32_t client, SpawnRequest request) override;
    void serve_spawns();
    [[nodiscard]] HostList spawn_hosts(const std::string &list, const Rank &spawner) const;
    [[nodiscard]] std::optional<std::vector<Place>> place_children(const std::vector<Demand> &demands,
                                                                   bool may_wait) const;
    bool fail_spawn(const Rank &child, const std::string &why);
    void on_spawn_abandoned(const Rank &spawner, std::string_view port);
    void abandon(Job &job);

    // inquiry.cpp
    void inquire(std::string heading);
    void hear(const Rank &rank, const std::string &line);
    void hear_state(const Rank &rank, std::string_view state);
    void close_inquiry_if_complete();
    void close_inquiry();

    const Options &options_;
    Request request_;
    const Environment &environment_;
    Install install_;

    EventLoop loop_;
    Signals signals_;
    Output output_{loop_};
    Input input_;
    PmiServer pmi_{*this};
    std::map<uint32_t, Link> links_; ///< By host.
    std::set<uint32_t> unsurveyed_;
    std::set<uint32_t> owed_credit_;

    std::map<uint32_t, Job> jobs_; ///< By the id of rank 0; the other ranks' follow it.
    uint32_t next_id_ = first_rank;
    int next_job_ = 0;
    size_t alive_ = 0;
    bool any_job_over_ = false;

    std::optional<Verdict> verdict_;
    std::set<int> signals_sent_;
    uint64_t hangups_ = 0;
    bool ending_ = false;
    bool impatient_ = false; ///< A signal or the timeout has come: do not wait for a stalled reader.
    Timer escalation_{loop_};
    Timer timeout_{loop_};

    std::list<WaitingSpawn> spawns_;
    Timer spawn_retry_{loop_};

    struct Inquiry {
        std::string heading;
        uint32_t next_id; ///< Ranks from this one on began too late to be asked.
        std::map<uint32_t, Testimony> testimony{}; ///< Of the ranks that were alive, by id.
        std::set<uint32_t> awaited{};
    };
    std::optional<Inquiry> inquiry_;
    Timer inquiry_deadline_{loop_};
    bool timed_out_ = false;
};

} // namespace weft::run
