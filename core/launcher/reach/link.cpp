#include "reach/link.hpp"

#include <csignal>
#include <utility>

namespace weft::run {
namespace {

constexpr std::chrono::seconds time_to_exit{15};
constexpr std::chrono::seconds time_to_clean_up{3};
constexpr size_t chatter_limit = size_t{64} << 10;

} // namespace

Link::Link(EventLoop &loop, std::string name, const Carrier::Maker &make, int launch_seconds,
           Receiver receiver)
    : receiver_(std::move(receiver)), name_(std::move(name)), deadline_(loop), next_nudge_(loop) {
    try {
        carrier_ = make({.bytes = std::bind_front(&Link::receive, this),
                         .errors = std::bind_front(&Link::receive_errors, this),
                         .ended = std::bind_front(&Link::on_ended, this)});
    } catch (const std::system_error &error) {
        deadline_.set({}, [this, why = error.code().message()] {
            report_loss(fmt::format("cannot run {}: {}", name_, why));
        });
        return;
    }
    running_ = true;
    nudge();
    deadline_.set(std::chrono::seconds(launch_seconds), [this, launch_seconds] {
        cut_off(fmt::format("no answer through {} in {} s (--launch-timeout)", name_, launch_seconds));
    });
}

void Link::nudge() {
    next_nudge_.set(std::chrono::milliseconds(100), [this] {
        carrier_->write("\n");
        nudge();
    });
}

void Link::send(const Message &message) {
    if (greeted_) { return carrier_->write(message.encode()); }
    unsent_ += message.encode();
}

void Link::receive(std::string_view bytes) {
    if (bytes.empty()) {
        // The command's status and last words say more than this does, so wait for them.
        deadline_.set(time_to_exit, [this] { cut_off("the agent closed its channel"); });
        return;
    }
    try {
        for (Message &message :
             greeted_ ? decoder_.add(bytes) : decoder_.add(skip_to_greeting(bytes))) {
            receiver_(std::move(message));
        }
    } catch (const Refusal &refusal) { cut_off(refusal.what()); }
}

/// Returns what follows the greeting.
std::string Link::skip_to_greeting(std::string_view bytes) {
    preamble_ += bytes;
    const size_t start = preamble_.find(greeting_start);
    const size_t end = preamble_.find('\n', start);
    if (end == preamble_.npos) {
        if (preamble_.size() > chatter_limit) {
            refuse("{} printed {} and started no agent", name_, quote(preamble_));
        }
        return {};
    }
    if (preamble_.compare(start, greeting.size(), greeting) != 0) {
        refuse("its weftrun is of another version ({})", quote(preamble_.substr(start, end - start)));
    }
    carrier_->drain_errors();
    greeted_ = true;
    next_nudge_.cancel();
    carrier_->write(std::exchange(unsent_, {}));
    deadline_.cancel();
    error_text_.clear(); // Banners, and notes on host keys.
    return std::exchange(preamble_, {}).substr(end + 1);
}

void Link::receive_errors(std::string_view bytes) {
    error_text_ += bytes;
    if (error_text_.size() > chatter_limit) {
        error_text_.erase(0, error_text_.size() - chatter_limit);
    }
    if (!greeted_ || finishing_) { return; }
    const size_t whole = error_text_.rfind('\n') + 1;
    for (const auto line : split(std::string_view(error_text_).substr(0, whole), "\r\n")) {
        receiver_({.kind = Kind::remark, .payload = std::string(line)});
    }
    error_text_.erase(0, whole);
}

void Link::on_exit(pid_t pid, int status) {
    if (carrier_) { carrier_->on_exit(pid, status); }
}

void Link::on_ended(const std::string &how) {
    running_ = false;
    next_nudge_.cancel();
    deadline_.cancel();

    const auto lines = split(error_text_, "\r\n");
    report_loss(fmt::format("{} {}{}{}", name_, how, lines.empty() ? "" : ": ",
                            lines.empty() ? "" : trim(lines.back())));
}

void Link::finish() {
    if (std::exchange(finishing_, true) || lost_ || has_ended()) { return; }
    if (!greeted_) { return cut_off({}); }
    send({Kind::finish});
    deadline_.set(time_to_exit, [this] { cut_off({}); });
}

void Link::cut_off(const std::string &cause) {
    if (running_) {
        next_nudge_.cancel();
        carrier_->close();
        // An agent that runs needs a moment to clean up, and the command may be the agent itself.
        if (!greeted_) { carrier_->kill(SIGTERM); }
        deadline_.set(time_to_clean_up, [this] { carrier_->kill(SIGKILL); });
    }
    report_loss(cause);
}

void Link::report_loss(const std::string &cause) {
    if (std::exchange(lost_, true) || finishing_) { return; }
    receiver_({.kind = Kind::lost,
               .payload =
                   fmt::format("{}: {}", greeted_ ? "lost the connection" : "cannot reach it", cause)});
}

} // namespace weft::run
