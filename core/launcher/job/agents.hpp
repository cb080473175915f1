// The agents of all hosts. Only this class knows how they are started and by which way a message
// reaches each: the rest of the launcher names a host or a rank.
#pragma once

#include "install.hpp"
#include "job/jobs.hpp"
#include "plan/request.hpp"
#include "reach/branches.hpp"
#include "reach/step.hpp"

namespace weft::run {

class Agents {
public:
    Agents(EventLoop &loop, const Options &options, const Request &request,
           const Environment &environment, const Install &install, Link::Receiver receiver);

    /// Starts the agents that these hosts lack. All that a job needs come in one call.
    void start(const std::vector<uint32_t> &hosts);

    /// Whether its agent is a task of srun, and so may have other CPUs than this process.
    [[nodiscard]] bool needs_step(uint32_t host) const;

    void send(uint32_t host, Kind kind, uint32_t process = 0, std::string payload = {});
    void send(const Rank &rank, Kind kind, std::string payload);
    void send_to_all(Kind kind, const std::string &payload = {});

    void signal(const Rank &rank, int number);
    void signal_all(int number);

    /// Lets the agents that have sent output send as much again.
    void renew_credit();

    /// To be called after SIGCHLD.
    void reap();

    /// As for a Link, on every host.
    void finish();
    void cut_off(const std::string &cause);

    [[nodiscard]] bool is_lost(uint32_t host) const { return lost_.contains(host); }
    [[nodiscard]] bool have_ended() const;

private:
    [[nodiscard]] Words command_for(const Host &host) const;
    void start_steps(std::vector<uint32_t> hosts);
    void receive(Message message);
    bool retry_directly(uint32_t host);

    EventLoop &loop_;
    const Options &options_;
    const Request &request_;
    const Environment &environment_;
    const Install &install_;
    Link::Receiver receiver_;
    size_t fanout_;

    std::list<Step> steps_;
    Branches branches_;
    std::set<uint32_t> started_, lost_;
    std::vector<uint32_t> forked_;
    std::optional<uint32_t> speaks_for_steps_; ///< The host whose signals count for all of them.
    std::map<uint32_t, std::vector<Message>> unanswered_; ///< What was sent to hosts behind others.
    std::map<uint32_t, int64_t> owed_credit_;
    bool finishing_ = false;
};

} // namespace weft::run
