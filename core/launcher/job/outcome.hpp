// Decides whether a rank has failed, whether that ends the job, and who is blamed.
#pragma once

#include "job/shutdown.hpp"
#include "job/spawner.hpp"
#include "job/witnesses.hpp"

namespace weft::run {

class Outcome {
public:
    Outcome(EventLoop &loop, bool keep_going, Jobs &jobs, Agents &agents, Output &output,
            Spawner &spawner, Shutdown &shutdown);

    /// The rank has closed a socket, which may be the first sign of its end.
    void on_hangup(Rank &rank);

    /// Where the job outlives a rank, the survivors finalize by `leaving` and `left`, and not by PMI.
    void on_hello(const Rank &rank);
    void on_leaving(Rank &rank);

    /// Take the control channel's `lost` and `unreachable` lines.
    void on_lost(const Rank &rank, const Rank *peer, std::string_view reason);
    void on_unreachable(const Rank &rank, const Rank *peer, std::string_view reason);

    /// `status` is from waitpid.
    void on_exited(Rank &rank, int status);
    void on_not_started(const Rank &rank, int status, const std::string &why);
    void on_abort(Rank &rank, int status, std::string_view message);

    /// Follows each rank's end, whatever its kind.
    void on_ended(Rank &rank);

    /// `how` continues a sentence that begins with the rank. Only its first failure counts.
    void fail(Rank &rank, int status, const std::string &how);

    /// Ends the job for a reason that is no rank's fault. Only the first reason counts.
    void end_job(int status, std::string text, int first_signal);

    /// Whether the job is bound to end, though its ranks may not have been signalled yet.
    [[nodiscard]] bool is_ending() const { return awaiting_suspects_ || shutdown_.has_begun(); }

    /// Prints why the job failed, and returns the exit status if it did. All output must have come.
    std::optional<int> conclude();

private:
    /// Why the job fails.
    struct Verdict {
        int status;
        std::string text;    ///< Empty if it has been printed, or needs no words.
        uint64_t hangup = 0; ///< Of the rank at fault; 0 if no rank is.
        bool of_witness = false;
    };

    [[nodiscard]] bool outranks_verdict(const Verdict &candidate) const;
    void tell_survivors(const Rank &dead, const std::string &how);
    void shut_down(int first_signal);
    void release_witnesses();

    bool keep_going_;
    Jobs &jobs_;
    Agents &agents_;
    Output &output_;
    Spawner &spawner_;
    Shutdown &shutdown_;
    Witnesses witnesses_;
    std::optional<Verdict> verdict_;
    uint64_t hangups_ = 0;
    bool awaiting_suspects_ = false; ///< A witness has failed, and a signal would silence its suspect.
};

} // namespace weft::run
