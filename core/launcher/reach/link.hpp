// The upper end of one agent's channel.
#pragma once

#include "io/channel.hpp"
#include "reach/carrier.hpp"

namespace weft::run {

class Link {
public:
    /// Gets the agent's messages, and `remark` and `lost` about it. It may refuse one, which breaks the
    /// link.
    using Receiver = std::function<void(Message)>;

    /// `name` is the carrier's, for messages.
    Link(EventLoop &loop, std::string name, const Carrier::Maker &make, int launch_seconds,
         Receiver receiver);

    void send(const Message &message);

    /// Lets the agent end in good order. One that has not answered yet, or takes long, is cut off.
    void finish();

    /// An agent that can still see its channel close kills its ranks.
    void cut_off(const std::string &cause);

    void on_exit(pid_t pid, int status);
    [[nodiscard]] bool has_ended() const { return !running_; }

private:
    void nudge();
    void receive(std::string_view bytes);
    void receive_errors(std::string_view bytes);
    std::string skip_to_greeting(std::string_view bytes);
    void on_ended(const std::string &how);
    void report_loss(const std::string &cause);

    Receiver receiver_;
    std::string name_;
    std::unique_ptr<Carrier> carrier_;
    Decoder decoder_;
    std::string unsent_{go_ahead}; ///< Until the greeting.
    std::string preamble_;         ///< Output before the greeting.
    std::string error_text_;       ///< Standard error that has not been passed on.
    Timer deadline_, next_nudge_;
    bool running_ = false;
    bool greeted_ = false;
    bool finishing_ = false;
    bool lost_ = false;
};

} // namespace weft::run
