// Starts a job that has been placed: what each rank runs, its variables, and where its output goes.
#pragma once

#include "job/agents.hpp"
#include "job/console.hpp"
#include "job/pmi_server.hpp"

namespace weft::run {

class Starter {
public:
    Starter(const Options &options, const Request &request, const Environment &environment,
            const Install &install, Jobs &jobs, Agents &agents, PmiServer &pmi, Output &output)
        : options_(options), request_(request), environment_(environment), install_(install),
          jobs_(jobs), agents_(agents), pmi_(pmi), output_(output) {}

    /// Places and starts the job on the command line, or refuses it.
    void start_first_job();

    /// `preput` holds keys that its ranks find in their PMI store.
    void start(Job draft, const std::vector<Place> &places, Environment preput);

    /// `origin` is the directory in which it was asked for.
    [[nodiscard]] Program make_program(const Context &context, const std::string &origin) const;

    /// Takes an agent's `started` message.
    void on_started(Rank &rank, const Words &words);

private:
    [[nodiscard]] std::string setting(const Program &program, const std::string &name) const;
    [[nodiscard]] int64_t universe_of(const Job &job) const;
    void register_with_pmi(const Job &job, Environment preput);
    [[nodiscard]] Environment job_variables(const Job &job, size_t hosts) const;
    void start_ranks(const Job &job);
    [[nodiscard]] std::string expand(std::string_view pattern, const Rank &rank) const;
    void direct_to_files(const Rank &rank);
    void direct_output(const Rank &rank);
    void report_binding(const Rank &rank, std::string_view real_cpus);

    const Options &options_;
    const Request &request_;
    const Environment &environment_;
    const Install &install_;
    Jobs &jobs_;
    Agents &agents_;
    PmiServer &pmi_;
    Output &output_;
};

} // namespace weft::run
