// Asks every rank what it waits for, and its host whether it runs at all.
#pragma once

#include "job/agents.hpp"
#include "job/hang_report.hpp"

namespace weft::run {

/// One round of questions.
class Inquiry {
public:
    /// Asks at once.
    Inquiry(EventLoop &loop, Jobs &jobs, Agents &agents, std::string heading);

    /// Takes a line of a rank's answer.
    void hear(const Rank &rank, const std::string &line);

    /// Takes an agent's `state` message.
    void hear_state(const Rank &rank, std::string_view state);

    void on_ended(const Rank &rank) { awaited_.erase(rank.id); }

    /// Whether all have answered, or the time for that is up.
    [[nodiscard]] bool is_over() const { return awaited_.empty() || !deadline_.is_set(); }

    /// The heading, and the lines of the report.
    [[nodiscard]] Words report() &&;

private:
    Jobs &jobs_;
    std::string heading_;
    uint32_t first_unasked_;                  ///< Ranks from this id on began too late.
    std::map<uint32_t, Testimony> testimony_; ///< Of the ranks that were alive, by id.
    std::set<uint32_t> awaited_;
    Timer deadline_;
};

} // namespace weft::run
