// The agents of all hosts. Only this class knows how they are started and by which way a message
// reaches each: the rest of the launcher names a host or a rank.
#pragma once

#include "install.hpp"
#include "job/jobs.hpp"
#include "job/link.hpp"
#include "plan/request.hpp"

namespace weft::run {

class Agents {
public:
    /// Each gets the host first. They mean what a Link's do.
    struct Handlers {
        std::function<void(uint32_t, const Message &)> message;
        std::function<void(uint32_t, const std::string &)> remark;
        std::function<void(uint32_t, const std::string &)> lost;
    };

    Agents(EventLoop &loop, const Options &options, const Request &request,
           const Environment &environment, const Install &install, Handlers handlers);

    /// Starts the agents that these hosts lack. All that a job needs come in one call.
    void start(const std::vector<uint32_t> &hosts);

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

    [[nodiscard]] bool is_lost(uint32_t host) const;
    [[nodiscard]] bool have_ended() const;

private:
    void start_one(uint32_t host);

    EventLoop &loop_;
    const Options &options_;
    const Request &request_;
    const Environment &environment_;
    const Install &install_;
    Handlers handlers_;
    std::map<uint32_t, Link> links_; ///< By host.
    std::set<uint32_t> owed_credit_;
};

} // namespace weft::run
