// The jobs that are running, and what is known of each of their ranks.
#pragma once

#include "io/channel.hpp"
#include "plan/placement.hpp"

namespace weft::run {

struct Job;

struct Rank {
    Job *job;
    uint32_t id; ///< Names it to agents and to the PMI server.
    int number;
    Place place;
    int pid = 0; ///< 0 until it has started.
    bool ended = false;
    bool in_pmi = false;  ///< Between PMI's init and finalize.
    bool in_weft = false; ///< Between `hello` and `finalized`.
    bool joined = false;
    bool finalized = false;
    bool failed = false;
    bool leaving = false; ///< It waits for the other survivors, or has ended.
    uint64_t hangup = 0;  ///< Orders the ranks by their first sign of ending; 0 before any.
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
    size_t leaving = 0;
    bool abandoned = false; ///< Its spawn has failed, so how its ranks end does not matter.
};

class Jobs {
public:
    /// The id of rank 0 of the first job, which gets standard input.
    static constexpr uint32_t first_id = 1;

    explicit Jobs(const HostList &hosts) : hosts_(hosts) {}

    /// Gives `draft` its number, and a rank for each place.
    Job &add(Job draft, const std::vector<Place> &places);

    /// Null once its job has been forgotten.
    Rank *find(uint32_t id);

    /// For an id that is known to be current.
    Rank &at(uint32_t id);

    /// The rank that spawned a job, while that lives.
    Rank *spawner_of(const Job &job);

    void mark_ended(Rank &rank);

    /// Drops the jobs whose ranks have all ended. No handler may be running, since it may hold one.
    void forget_ended();

    [[nodiscard]] const std::string &host_name(const Rank &rank) const;

    /// "rank 3 (node2, pid 4711)".
    [[nodiscard]] std::string describe(const Rank &rank) const;

    [[nodiscard]] bool any_began() const { return next_number_ > 0; }
    [[nodiscard]] size_t alive() const { return alive_; }

    /// Ids only grow, so this parts the ranks so far from all later ones.
    [[nodiscard]] uint32_t next_id() const { return next_id_; }

    /// Pairs of the id of a job's rank 0, and the job.
    auto begin() { return jobs_.begin(); }
    auto end() { return jobs_.end(); }

private:
    const HostList &hosts_;
    std::map<uint32_t, Job> jobs_; ///< By the id of rank 0; the other ranks' follow it.
    uint32_t next_id_ = first_id;
    int next_number_ = 0;
    size_t alive_ = 0;
    bool any_job_ended_ = false;
};

} // namespace weft::run
