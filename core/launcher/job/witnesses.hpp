// A rank's peers can notice its trouble, complain and fail before it has said a word itself. Such a
// peer is a witness, and the rank that it has lost is a suspect.
#pragma once

#include "job/console.hpp"
#include "job/jobs.hpp"

namespace weft::run {

/// Holds witnesses' output back for a moment, so that the suspects are heard first.
class Witnesses {
public:
    /// `on_time_up` has to call `release`.
    Witnesses(EventLoop &loop, Jobs &jobs, Output &output, Action on_time_up)
        : jobs_(jobs), output_(output), on_time_up_(std::move(on_time_up)), deadline_(loop) {}

    /// `suspect` is null if the witness has the news from a third rank, or it is of another job.
    void add(const Rank &witness, const Rank *suspect, std::string_view reason);

    /// The rank could not dial a living peer. It gives that peer up, and so may become its suspect.
    void add_own_fault(const Rank &rank, std::string_view reason);

    void on_ended(const Rank &rank) { living_suspects_.erase(rank.id); }

    [[nodiscard]] bool contains(const Rank &rank) const { return witnesses_.contains(rank.id); }

    /// Whether a suspect still lives, or the witnesses have not named one yet.
    [[nodiscard]] bool await_suspect() const {
        return !living_suspects_.empty() || (suspects_.empty() && !witnesses_.empty());
    }

    /// Prints the suspects' own reasons, then `cause` if any witness has written, then what they wrote.
    void release(std::string_view cause);

private:
    void keep_reason(const Rank &rank, std::string_view reason);

    Jobs &jobs_;
    Output &output_;
    Action on_time_up_;
    std::set<uint32_t> witnesses_;
    std::set<uint32_t> at_fault_; ///< Whatever these lose later, they are no witnesses.
    std::set<uint32_t> suspects_;
    std::set<uint32_t> living_suspects_;
    /// As they are to be printed. A rank may be ended before its program gets to see the error.
    std::map<uint32_t, std::string> reasons_;
    Timer deadline_;
};

} // namespace weft::run
