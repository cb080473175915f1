// Runs a job, and the jobs that it spawns, from the first agent to the exit status. It owns the parts
// that do the work, and hands each event to those that it concerns.
#pragma once

#include "job/inquiry.hpp"
#include "job/outcome.hpp"

namespace weft::run {

class Launcher final : PmiServer::Events {
public:
    Launcher(const Options &options, Request request, const Environment &environment,
             const Install &install);

    /// Returns the exit status.
    int run();

private:
    void survey_hosts();
    void turn();
    void check_output();
    int conclude();

    void on_signal(int number);
    void on_timeout();
    void on_host_lost(uint32_t host, const std::string &why);
    void on_topology(uint32_t host, Topology topology);
    void on_message(const Message &message);
    void on_rank_message(Rank &rank, const Message &message);
    void on_socket(Rank &rank, const Message &message);
    void on_control(Rank &rank, const std::string &line);
    void on_not_started(Rank &rank, int status, const std::string &why);
    void on_ended(Rank &rank);
    void close_inquiry();

    void pmi_reply(uint32_t client, std::string lines) override;
    void pmi_session(uint32_t client, bool open) override;
    void pmi_abort(uint32_t client, int status, std::string_view message) override;
    void pmi_spawn(uint32_t client, SpawnRequest request) override;
    void pmi_barrier_failed(uint32_t absent) override;
    void pmi_warning(uint32_t client, const std::string &text) override;

    const Options &options_;
    Request request_;

    // Each part uses only those above it.
    EventLoop loop_;
    Signals signals_;
    Output output_{loop_};
    Input input_;
    PmiServer pmi_{*this};
    Jobs jobs_{request_.hosts};
    Agents agents_;
    Starter starter_;
    Spawner spawner_{loop_, request_, jobs_, agents_, pmi_, starter_};
    Shutdown shutdown_{loop_, agents_};
    Outcome outcome_{loop_, options_.keep_going, jobs_, agents_, output_, spawner_, shutdown_};
    std::optional<Inquiry> inquiry_;

    std::set<uint32_t> unsurveyed_; ///< Hosts whose topology is awaited.
    Timer timeout_{loop_};
    bool any_joined_ = false;
    bool timed_out_ = false;
    bool interrupted_ = false; ///< By a signal that ends the job.
};

} // namespace weft::run
