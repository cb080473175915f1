// The launcher's end of one host's agent.
#pragma once

#include "io/channel.hpp"
#include "io/stream.hpp"
#include "plan/allocation.hpp"

namespace weft::run {

/// The command that runs `self --agent` on a host, or nothing if a fork will do.
Words agent_command(const Host &host, Scheduler scheduler, const std::string &launch_agent,
                    const std::string &self);

class Link {
public:
    struct Handlers {
        std::function<void(const Message &)> message;    ///< May refuse it, which breaks the link.
        std::function<void(const std::string &)> remark; ///< A line from the command's standard error.
        std::function<void(const std::string &)> lost; ///< Once, with the cause; never after `finish`.
    };

    Link(EventLoop &loop, const Words &command, const Environment &environment, int launch_seconds,
         Handlers handlers);

    void send(Kind kind, uint32_t process = 0, std::string payload = {});

    /// Lets the agent send as much output again as it has sent.
    void renew_credit();

    /// Lets the agent end in good order. One that has not answered yet, or takes long, is cut off.
    void finish();

    /// An agent that can still see its channel close kills its ranks.
    void cut_off(const std::string &cause);

    /// To be called after SIGCHLD.
    void reap();
    [[nodiscard]] bool has_ended() const { return pid_ == 0; }
    [[nodiscard]] bool is_lost() const { return lost_; }

private:
    void receive(std::string_view bytes);
    void receive_errors(std::string_view bytes);
    std::string skip_to_greeting(std::string_view bytes);
    void report_loss(const std::string &cause);

    Handlers handlers_;
    std::string name_; ///< Of the command, for messages.
    pid_t pid_ = 0;
    std::optional<Stream> channel_;
    std::optional<Stream> errors_;
    Decoder decoder_;
    std::string preamble_;   ///< Output before the greeting.
    std::string error_text_; ///< Standard error that has not been passed on.
    int64_t output_bytes_ = 0;
    Timer deadline_;
    bool greeted_ = false;
    bool finishing_ = false;
    bool lost_ = false;
};

} // namespace weft::run
