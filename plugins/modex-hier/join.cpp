#include "join.hpp"

#include <algorithm>

namespace weft::hier {

using namespace std::chrono_literals;

kit::Task Join::run() {
    for (;;) {
        if (const std::optional<Meeting> meeting = rendezvous_.find(problem_)) {
            co_await attempt(*meeting);
        }
        if (parent) { co_return; }
        co_await pause();
    }
}

kit::Task Join::pause() {
    if (Clock::now() >= deadline_) {
        throw std::runtime_error(
            fmt::format("rank 0 was not reached in {} s (WEFT_MODEX_HIER_TIMEOUT): {}",
                        timeout_.count(), problem_));
    }
    const Clock::time_point end = Clock::now() + pause_;
    pause_ = std::min(pause_ * 3 / 2 + 1ms, 250ms);
    while (Clock::now() < end) { co_await poller_.event(end); }
}

kit::Task Join::attempt(const Meeting &meeting) {
    const std::string leader = rendezvous_.socket_name(meeting.key, "leader");
    own_addresses_.clear();
    problem_ = "no rank 0 with this key listens on this host";
    if (kit::Fd root = dial_locally(rendezvous_.socket_name(meeting.key, "root"))) {
        co_await dial_here(meeting.key, std::move(root));
    } else if (meeting.addresses.empty()) {
        co_return;
    } else if (kit::Fd seat = listen_locally(leader)) {
        co_await lead(meeting, std::move(seat));
    } else {
        co_await dial_here(meeting.key, dial_locally(leader));
        problem_ = fmt::format("this host's leader got no answer from {}", meeting.addresses);
    }
}

/// On failure the seat is given up, and the ranks that wait at it start again too: rank 0 may turn out
/// to be on this host, or the key to be an old one.
kit::Task Join::lead(const Meeting &meeting, kit::Fd seat) {
    std::vector<Attempt> attempts = dial_widely(meeting.addresses);
    kit::Fd listener;
    if (std::any_of(attempts.begin(), attempts.end(),
                    [](auto &attempt) { return bool(attempt.socket); })) {
        listener = listen_widely(0);
        own_addresses_ = addresses_of(listener);
    }
    co_await dial(meeting.key, std::move(attempts), Clock::now() + patience_);

    while (!parent && !redirection_.empty()) {
        co_await dial(meeting.key, dial_widely(redirection_), Clock::now() + patience_);
        if (refused_) { throw std::runtime_error("the leader of another host has gone: " + problem_); }
        if (!parent) { co_await pause(); }
    }
    if (parent) {
        door = std::make_unique<Door>(host_, poller_, meeting.key, rendezvous_.rank);
        door->add(std::move(seat));
        door->add(std::move(listener));
    }
}

kit::Task Join::dial_here(const Key &key, kit::Fd socket) {
    std::vector<Attempt> attempts;
    attempts.push_back({"this host's leader", std::move(socket), "it has gone"});
    co_await dial(key, std::move(attempts), deadline_);
}

/// Greets all addresses at once, and joins the first that proves the key.
kit::Task Join::dial(const Key &key, std::vector<Attempt> attempts, Clock::time_point give_up) {
    problem_.clear();
    refused_ = false;
    std::vector<Call> calls;
    for (Attempt &attempt : attempts) {
        if (!attempt.socket) {
            note(attempt.address, attempt.problem);
            continue;
        }
        Call &call = calls.emplace_back();
        call.address = attempt.address;
        call.link = std::make_unique<Link>(poller_, std::move(attempt.socket));
        call.greeting.dialler = rendezvous_.rank;
        call.greeting.dialler_nonce = Key::random_word(host_);
        call.link->send(
            packet(Type::hello, encode(magic, rendezvous_.rank, call.greeting.dialler_nonce)));
    }

    give_up = std::min(give_up, deadline_);
    size_t refusals = 0;
    const size_t started = calls.size();
    for (;;) {
        for (Call &call : calls) {
            refusals += call.link->refused() ? 1 : 0;
            if (!parent) { hear_challenge(key, call); }
        }
        std::erase_if(calls, [](const Call &call) { return !call.link; });
        if (parent || calls.empty() || Clock::now() >= give_up) { break; }
        co_await poller_.event(give_up);
    }
    refused_ = started > 0 && refusals == started;
    if (parent) {
        calls.clear();
        co_await ask_to_join();
    } else if (!calls.empty()) {
        for (const Call &call : calls) { note(call.address, "no answer"); }
        patience_ = std::min(patience_ * 2, 60s);
    }
}

/// The call's link becomes the parent, or is closed, or goes on waiting.
void Join::hear_challenge(const Key &key, Call &call) {
    try {
        const std::optional<Frame> frame = call.link->receive();
        if (!frame && call.link->problem().empty()) { return; }
        if (frame) {
            if (frame->type != Type::challenge) { throw Malformed(); }
            Reader fields(frame->body);
            call.greeting.listener = fields.number();
            call.greeting.listener_nonce = fields.text();
            if (key.proves(Type::challenge, call.greeting, fields.text())) {
                parent = std::move(call.link);
                parent->trust(call.greeting.listener);
                return parent->send(
                    packet(Type::answer, encode(key.proof(Type::answer, call.greeting))));
            }
            if (rendezvous_.fixed() && redirection_.empty()) {
                throw std::runtime_error(
                    fmt::format("the job at {} has another WEFT_MODEX_HIER_KEY", call.address));
            }
        }
        note(call.address, frame ? "another job listens there" : call.link->problem());
    } catch (const Malformed &) { note(call.address, "another program listens there"); }
    call.link.reset();
}

/// Keeps the parent only if it says welcome.
kit::Task Join::ask_to_join() {
    parent->send(packet(Type::join, encode(rendezvous_.ranks, own_addresses_)));
    std::optional<Frame> reply;
    while (!(reply = parent->receive()) && parent->problem().empty() && Clock::now() < deadline_) {
        co_await poller_.event(deadline_);
    }
    if (reply && reply->type == Type::welcome) { co_return; }
    problem_ = fmt::format("rank {} did not finish the handshake", parent->rank);
    parent.reset();
    if (!reply) { co_return; }
    if (reply->type == Type::failure) { throw Reported(reply->body); }
    if (reply->type != Type::redirect) { throw Malformed(); }
    redirection_ = reply->body;
}

void Join::note(const std::string &address, std::string_view problem) {
    problem_ += fmt::format("{}{}: {}", problem_.empty() ? "" : "; ", address, problem);
}

} // namespace weft::hier
