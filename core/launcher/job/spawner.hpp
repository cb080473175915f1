// Jobs that ranks ask for. What goes wrong before a child has joined is its spawner's to handle.
#pragma once

#include <list>

#include "job/starter.hpp"

namespace weft::run {

class Spawner {
public:
    Spawner(EventLoop &loop, const Request &request, Jobs &jobs, Agents &agents, PmiServer &pmi,
            Starter &starter)
        : request_(request), jobs_(jobs), agents_(agents), pmi_(pmi), starter_(starter), retry_(loop) {}

    /// Queues a rank's request for `serve`.
    void ask(uint32_t spawner, SpawnRequest request);

    /// Starts or refuses requests in order, up to the first that has to wait for slots.
    void serve();

    /// Answers the spawner once the last of its children has started.
    void on_started(const Rank &rank);

    /// Leaves a rank's failure to its spawner, if it has one that can be told.
    bool hand_over_failure(const Rank &child, const std::string &why);

    /// The spawner has given up on the children that were to connect to `port`.
    void on_abandoned(const Rank &spawner, std::string_view port);

private:
    struct Waiting {
        uint32_t spawner;
        SpawnRequest request;
        Clock::time_point deadline;
    };

    bool try_to_start(const Waiting &spawn, const Rank &spawner);
    [[nodiscard]] HostList hosts_named(const Context &context, const Rank &spawner) const;
    [[nodiscard]] HostList free_slots() const;
    [[nodiscard]] std::optional<std::vector<Place>> place_children(const std::vector<Demand> &demands,
                                                                   bool may_wait) const;
    void abandon(Job &job);

    const Request &request_;
    Jobs &jobs_;
    Agents &agents_;
    PmiServer &pmi_;
    Starter &starter_;
    std::list<Waiting> waiting_;
    Timer retry_;
};

} // namespace weft::run
