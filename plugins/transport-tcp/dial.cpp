#include "dial.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::tcp {
namespace {

using namespace std::chrono_literals;

/// How long an address may stay silent before the next is tried beside it.
constexpr auto head_start = 250ms;

/// A listener hangs up on a peer when strangers crowd it, when dials cross, and while it still has
/// the link of an earlier connection. One that has proved itself gets more patience.
constexpr unsigned max_hang_ups = 12;
constexpr unsigned max_hang_ups_once_proved = 200;

/// Descriptors may be gone only for a moment. These tries take a quarter of a second.
constexpr unsigned max_shortages = 7;

} // namespace

Dial::Dial(const Context &context, Link *link, const weft_dial &dial,
           std::span<const Endpoint> candidates)
    : context_(context), peer_(dial.peer), name_(dial.name) {
    for (const Endpoint &endpoint : candidates) {
        attempts_.emplace_back(endpoint, context.poller, link);
    }
}

kit::Fd Dial::advance() {
    const Clock::time_point now = Clock::now();
    bool under_way = false;
    for (Attempt &attempt : attempts_) {
        if (attempt.step == Step::unstarted) {
            if (under_way && now < next_start_) {
                context_.poller.timer.expire_by(next_start_);
                break;
            }
            next_start_ = now + head_start;
            start(attempt, now);
        } else if (attempt.step == Step::pausing && now >= attempt.deadline) {
            start(attempt, now);
        }

        if (attempt.step == Step::connecting) {
            say_hello(attempt, now);
        } else if ((attempt.step == Step::said_hello || attempt.step == Step::answered) &&
                   hear_reply(attempt, now)) {
            return attempt.socket.release();
        }

        if (attempt.step == Step::pausing || attempt.step == Step::connecting) {
            context_.poller.timer.expire_by(attempt.deadline);
        }
        under_way = under_way || attempt.step != Step::failed;
    }
    if (!under_way) { throw std::runtime_error(report()); }
    return {};
}

void Dial::check_silence() {
    for (Attempt &attempt : attempts_) {
        if (attempt.socket && attempt.step != Step::connecting &&
            attempt.silence.silent(attempt.socket.get(), context_.settings.silence_timeout)) {
            attempt.health = WEFT_LINK_LOSSY;
            fail(attempt, "went silent");
        }
    }
}

bool Dial::answered() const {
    return std::any_of(attempts_.begin(), attempts_.end(),
                       [](const Attempt &attempt) { return attempt.step == Step::answered; });
}

weft_link_health Dial::health() const {
    const auto any = [&](auto test) { return std::any_of(attempts_.begin(), attempts_.end(), test); };
    const bool over = !any([](const Attempt &attempt) { return attempt.step != Step::failed; });
    if (!over) {
        const auto is_heard = [](const Attempt &attempt) {
            return attempt.step != Step::failed && attempt.health == WEFT_LINK_WELL &&
                   !(attempt.socket && sending(attempt.socket.get()).unanswered);
        };
        return any(is_heard) ? WEFT_LINK_WELL : WEFT_LINK_LOSSY;
    }
    for (const weft_link_health health : {WEFT_LINK_REFUSED, WEFT_LINK_LOSSY}) {
        const auto ended_so = [&](const Attempt &one) {
            return one.health == health && !one.outcome.empty();
        };
        if (any(ended_so)) { return health; }
    }
    return WEFT_LINK_WELL;
}

Detour Dial::detour() const {
    Detour detour;
    for (const Attempt &attempt : attempts_) {
        if (attempt.step == Step::answered) { break; }
        if (attempt.health != WEFT_LINK_WELL) { detour.add(attempt.endpoint); }
    }
    return detour;
}

void Dial::start(Attempt &attempt, Clock::time_point now) {
    while (!attempt.socket) {
        try {
            attempt.socket.reset(connect_to(attempt.endpoint, context_.settings));
        } catch (const std::system_error &error) {
            const bool no_files = kit::out_of_files(error.code().value());
            if (no_files && context_.listener.evict_stranger()) { continue; }
            if (no_files && ++attempt.shortages <= max_shortages) {
                return pause(attempt, now, attempt.shortages);
            }
            return fail(attempt, error.code().value());
        }
    }
    attempt.step = Step::connecting;
    attempt.deadline = now + context_.settings.connect_timeout;
    attempt.reader = {};
    weft_greet_hello(&context_.host, name_, &attempt.sent);
    weft_greeting_sign(&context_.host, peer_, &attempt.sent, WEFT_HELLO);
}

/// Sending tells whether the connection is up, still being made, or has failed and why.
void Dial::say_hello(Attempt &attempt, Clock::time_point now) {
    const bool sent = send_greeting(attempt.socket.get(), attempt.sent);
    const int error = errno;
    if (sent || error == ECONNRESET || error == EPIPE) { // Then a reply may say why it hung up.
        tune(attempt.socket.get(), context_.settings);
        attempt.step = Step::said_hello;
        attempt.health = WEFT_LINK_WELL;
        attempt.socket.watch(EPOLLIN);
    } else if (error != EAGAIN) {
        fail(attempt, error);
    } else if (now >= attempt.deadline) {
        fail(attempt, fmt::format("did not answer in {} s", context_.settings.connect_timeout.count()));
    } else {
        attempt.socket.watch(EPOLLOUT);
    }
}

/// Returns whether the connection is up. No deadline applies: the peer's kernel has answered, and the
/// process may be computing.
bool Dial::hear_reply(Attempt &attempt, Clock::time_point now) {
    const weft_greeting &reply = attempt.reader.greeting;
    switch (attempt.reader.read(attempt.socket.get())) {
    case GreetingReader::waiting: break;
    case GreetingReader::junk: fail(attempt, "is not a Weft process"); break;
    case GreetingReader::hung_up:
        if (errno == ECONNRESET || errno == EPIPE) {
            redial(attempt, now);
        } else {
            fail(attempt, errno);
        }
        break;
    case GreetingReader::whole:
        if (attempt.step == Step::answered && weft_greeting_is(&reply, step_welcome) != 0) {
            return true;
        }
        answer(attempt, now);
    }
    return false;
}

void Dial::answer(Attempt &attempt, Clock::time_point now) {
    const weft_greeting &reply = attempt.reader.greeting;
    if (weft_greeting_is(&reply, step_no_files) != 0) {
        fail(attempt, "has no file descriptor left, and each peer needs one; raise ulimit -n");
        return;
    }
    const weft_result result = weft_greet_answer(&context_.host, peer_, &attempt.sent, &reply);
    if (result == WEFT_DECLINED) {
        fail(attempt, fmt::format("answered as rank {}{}", reply.listener.rank,
                                  reply.listener.job == name_.job ? "" : " of another job"));
    } else if (result != WEFT_OK) {
        fail(attempt, "does not have the peer's secret");
    } else if (!send_greeting(attempt.socket.get(), attempt.sent)) {
        redial(attempt, now);
    } else {
        // Only one connection may be answered, or the two ends could each keep a different one.
        for (Attempt &other : attempts_) {
            if (&other != &attempt) {
                other.socket.reset();
                other.step = Step::failed;
            }
        }
        attempt.step = Step::answered;
        attempt.proved = true;
    }
}

void Dial::redial(Attempt &attempt, Clock::time_point now) {
    if (++attempt.hang_ups > (attempt.proved ? max_hang_ups_once_proved : max_hang_ups)) {
        fail(attempt, "kept hanging up");
        return;
    }
    pause(attempt, now, attempt.hang_ups);
}

void Dial::pause(Attempt &attempt, Clock::time_point now, unsigned tries) {
    attempt.socket.reset();
    attempt.step = Step::pausing;
    attempt.deadline = now + 1ms * (1U << std::min(tries, 7U));
}

void Dial::fail(Attempt &attempt, const std::string &outcome) {
    attempt.socket.reset();
    attempt.step = Step::failed;
    attempt.outcome = attempt.endpoint.text() + " " + outcome;
    const weft_host *host = context_.host.base;
    host->log(host, WEFT_LOG_INFO, "%s",
              fmt::format("dialling rank {}: {}", name_.rank, attempt.outcome).c_str());
}

void Dial::fail(Attempt &attempt, int error) {
    const bool own_shortage = kit::out_of_files(error) || error == ENOMEM;
    attempt.health = error == ECONNREFUSED ? WEFT_LINK_REFUSED
                     : own_shortage        ? WEFT_LINK_WELL
                                           : WEFT_LINK_LOSSY;
    fail(attempt,
         error == ECONNREFUSED ? "refused the connection" : "cannot be reached: " + error_text(error));
}

std::string Dial::report() const {
    std::string text;
    for (const Attempt &attempt : attempts_) {
        if (!attempt.outcome.empty()) { text += (text.empty() ? "" : "; ") + attempt.outcome; }
    }
    return text;
}

} // namespace weft::tcp
