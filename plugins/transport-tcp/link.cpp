#include "link.hpp"

#include <fmt/core.h>

#include <bit>
#include <cassert>
#include <cstring>
#include <weft/kit/transport.hpp>

namespace weft::tcp {
namespace {

/// Bounds what one peer takes of a `progress`.
constexpr int reads_per_turn = 4;

/// Each packet for a socket in an epoll set costs a callback, so a link that is read directly leaves
/// the set after this many reads with no sleep between them.
constexpr unsigned reads_to_leave_epoll = 16;

/// No event tells that the last bytes were acknowledged.
constexpr std::chrono::milliseconds drain_period{2};

kit::Reason reason_for(int error) noexcept {
    try {
        return kit::Reason(error_text(error));
    } catch (const std::bad_alloc &shortage) { return kit::Reason(shortage); }
}

kit::Reason reason_for(const std::exception &error) noexcept {
    const auto *system = dynamic_cast<const std::system_error *>(&error);
    return system != nullptr ? reason_for(system->code().value()) : kit::Reason(error);
}

} // namespace

Link::Link(Shared &shared, weft_name name)
    : shared_(shared), socket_(shared.poller, this), inbox_(shared.host, shared.buffers),
      outbox_(shared.settings.merge), name_(name) {
    for (std::vector<Link *> *list : {&shared.open, &shared.due, &shared.serving}) {
        list->reserve(std::bit_ceil(shared.links + 1));
    }
    ++shared.links;
}

Link::~Link() {
    leave_state();
    std::erase(shared_.due, this);
    --shared_.links;
}

void Link::dial(const weft_dial &dial, std::span<const Endpoint> candidates) {
    assert(state_ == State::fresh && !candidates.empty());
    peer_ = dial.peer;
    remote_ = !candidates.front().ip.is_loopback();
    dial_ = std::make_unique<Dial>(shared_, this, dial, candidates);
    state_ = State::dialling;
    ++shared_.dialling;
    try {
        dial_->advance(); // It takes a reply to connect, and none can have come.
    } catch (const std::exception &error) {
        failure_ = reason_for(error);
        make_due();
    }
}

template <class Action> weft_result Link::writing(Action action) {
    if (!writable_) [[unlikely]] {
        if (state_ == State::dialling) { return WEFT_BUSY; }
        shared_.host.base->explain(shared_.host.base, "the connection is closed");
        return WEFT_FAILED;
    }
    try {
        unacknowledged_ = true;
        return action();
    } catch (const std::exception &error) {
        break_off(error);
        shared_.host.base->explain(shared_.host.base, "%s", failure_.c_str());
        return WEFT_FAILED;
    }
}

weft_result Link::send(weft_bytes header, weft_bytes payload, uint32_t flags) {
    return writing([&] {
        const weft_result result =
            outbox_.send(socket_.get(), header, payload, (flags & WEFT_SEND_MORE) != 0);
        if (result != WEFT_BUSY) { owes_flushed_ = result == WEFT_HELD; }
        if (result != WEFT_OK || outbox_.has_finished()) { make_due(); }
        return result;
    });
}

weft_result Link::put(const weft_transfer &transfer) {
    return writing([&] {
        make_due();
        return outbox_.put(socket_.get(), transfer);
    });
}

/// A closed socket answers incoming data with a reset and drops what it has not delivered, so it stays
/// open until the peer's kernel has everything. The FIN makes a running peer acknowledge at once.
bool Link::drain() {
    if (state_ != State::open || !failure_.empty()) { return true; }
    if (!outbox_.empty()) { return false; }
    if (std::exchange(writable_, false)) { shutdown(socket_.get(), SHUT_WR); }
    if (unacknowledged(socket_.get()) <= 1) { return true; }
    shared_.poller.timer.expire_by(Clock::now() + drain_period);
    return false;
}

void Link::inspect(weft_link_report &report) {
    using namespace std::chrono_literals;
    std::chrono::milliseconds silence = timed_out_ ? shared_.settings.silence_timeout : 0s;
    report.health = state_ == State::dialling ? dial_->health() : last_health_;
    if (state_ == State::open && remote_) {
        const LossGauge::Reading reading = loss_.read(socket_.get());
        silence = reading.silence;
        if (reading.lossy) {
            const bool has_other_way = shared_.interfaces.size() > 1;
            report.health = has_other_way && silence >= 2s ? WEFT_LINK_CUT : WEFT_LINK_LOSSY;
        } else if (detour_.is_over(shared_.settings)) {
            report.health = WEFT_LINK_OUTDONE;
        }
    }
    report.silence_ms = static_cast<uint32_t>(silence.count());
    for (const Interface &interface : shared_.interfaces) {
        if (interface.cidr.ip == local_ip_) {
            interface.name.copy(report.path, sizeof report.path - 1);
        }
    }
    if (state_ != State::open) { return; }
    fmt::format_to_n(report.line, sizeof report.line - 1,
                     "{} bytes wait for the socket, and {} in it for {}{}",
                     outbox_.held() + outbox_.left_to_put(), unacknowledged(socket_.get()),
                     remote_endpoint_.text(), silence > 0s ? ", which does not answer" : "");
}

void Link::abandon() {
    if (state_ == State::over) { return; }
    if (state_ == State::open) { make_abortive(socket_.get()); }
    abandoned_ = true;
    break_off(std::runtime_error("it was abandoned"));
}

bool Link::arm() {
    reads_since_sleep_ = 0;
    watch();
    return has_news() || (writable_ && !outbox_.empty() && !outbox_.blocked());
}

bool Link::receive() {
    try {
        for (int turn = 0; turn < reads_per_turn; ++turn) {
            const std::span<std::byte> space = inbox_.space(peer_);
            const ssize_t size = recv(socket_.get(), space.data(), space.size(), 0);
            if (size <= 0) {
                if (size < 0 && errno == EAGAIN) [[likely]] { return turn > 0; }
                if (failure_.empty()) {
                    failure_ = size == 0 ? kit::Reason("closed by the peer") : reason_for(errno);
                }
                end(failure_);
                return true;
            }
            inbox_.arrived(peer_, size);
            if (static_cast<size_t>(size) < space.size()) { break; }
        }
        if (++reads_since_sleep_ == reads_to_leave_epoll && shared_.direct()) {
            socket_.leave();
            make_due(); // In case it was waiting there for room.
        }
    } catch (const std::exception &error) { end(reason_for(error)); }
    return true;
}

/// For a link just taken off the list of those that are due.
bool Link::serve() {
    due_ = false;
    if (state_ == State::over) { return false; }
    if (!failure_.empty()) {
        // Messages that came before the break are still delivered, and the read after them ends it.
        if (state_ != State::open || abandoned_ || !receive()) { end(failure_); }
        if (state_ == State::open) { make_due(); }
        return true;
    }

    bool happened = (shared_.direct() || !outbox_.blocked()) && flush();
    if (has_news()) {
        tell_host();
        happened = true;
    }
    if (!shared_.direct()) {
        watch();
    } else if (!outbox_.empty()) {
        make_due();
    }
    return happened;
}

bool Link::ready(uint32_t events) {
    if (state_ == State::dialling) {
        advance_dial();
        return true;
    }
    bool happened = false;
    if ((events & EPOLLOUT) != 0) {
        happened = flush();
        watch();
        if (has_news()) { make_due(); }
    }
    return ((events & ~EPOLLOUT) != 0 && receive()) || happened;
}

bool Link::offer(kit::Fd socket) {
    // The peer has given this connection up, and the news was lost. It will dial once more.
    if (state_ == State::open && remote_) {
        break_off(std::runtime_error("the peer has dialled anew"));
    }

    // If both dials have been answered, each end may be deciding now: both keep the lower name's.
    const bool take = state_ == State::fresh ||
                      (state_ == State::dialling &&
                       (!dial_->answered() || weft_name_before(name_, shared_.host.self) != 0));
    if (!take || !send_step(socket.get(), step_welcome)) { return false; }
    establish(std::move(socket));
    return true;
}

bool Link::on_timer(bool check_silence) {
    if (state_ == State::dialling) {
        if (check_silence) { dial_->check_silence(); }
        advance_dial();
    } else if (state_ == State::open && remote_ && check_silence && unacknowledged_) {
        const auto timeout = shared_.settings.silence_timeout;
        unacknowledged_ = !outbox_.empty() || unacknowledged(socket_.get()) != 0;
        if (silence_.silent(socket_.get(), timeout)) {
            break_off(std::system_error(ETIMEDOUT, std::generic_category()));
        }
    }
    return remote_ && state_ != State::over;
}

bool Link::flush() {
    try {
        return writable_ && outbox_.flush(socket_.get());
    } catch (const std::exception &error) {
        break_off(error);
        return true;
    }
}

void Link::make_due() {
    if (!std::exchange(due_, true)) { shared_.due.push_back(this); }
}

bool Link::has_news() const {
    return state_ != State::over && (!failure_.empty() || outbox_.has_finished() ||
                                     (owes_flushed_ && !outbox_.holds_messages()));
}

void Link::tell_host() {
    for (void *context : outbox_.take_finished()) { shared_.host.completed(peer_, context, WEFT_OK); }
    if (!outbox_.holds_messages() && std::exchange(owes_flushed_, false)) {
        shared_.host.flushed(peer_);
    }
}

void Link::watch() {
    if (state_ != State::open) { return; }
    try {
        socket_.watch(writable_ && outbox_.blocked() ? EPOLLIN | EPOLLOUT : EPOLLIN);
    } catch (const std::exception &error) { break_off(error); }
}

void Link::advance_dial() {
    kit::Fd socket;
    try {
        socket = dial_->advance();
        if (socket) { detour_ = dial_->detour(); }
    } catch (const std::exception &error) { end(reason_for(error)); }
    if (socket) { establish(std::move(socket)); }
}

void Link::establish(kit::Fd socket) {
    assert(state_ == State::fresh || state_ == State::dialling);
    const bool dialled = state_ == State::dialling;
    leave_state();
    failure_ = {};
    shared_.listener.forget(name_);

    local_ip_ = local_endpoint(socket.get()).ip;
    remote_endpoint_ = remote_endpoint(socket.get());
    remote_ = !remote_endpoint_.ip.is_loopback();
    socket_.reset(std::move(socket));
    state_ = State::open;
    writable_ = true;

    // With this link there may be too many to read directly, and all must then be in the epoll set.
    shared_.open.push_back(this);
    if (shared_.open.size() == shared_.settings.direct_links + 1) {
        for (Link *link : shared_.open) { link->watch(); }
    }
    watch();

    const weft_transport_host &host = shared_.host;
    try {
        host.base->log(
            host.base, WEFT_LOG_INFO, "%s",
            fmt::format("connected to rank {} at {}", name_.rank, remote_endpoint_.text()).c_str());
    } catch (const std::bad_alloc &error) { break_off(error); }
    if (dialled) {
        host.connected(peer_);
    } else {
        peer_ = host.accepted(&host, name_, kit::handle(*this));
    }
}

void Link::break_off(const std::exception &error) {
    writable_ = false;
    if (failure_.empty()) { failure_ = reason_for(error); }
    make_due();
}

void Link::leave_state() {
    if (state_ == State::dialling) { --shared_.dialling; }
    if (state_ == State::open) { std::erase(shared_.open, this); }
    dial_.reset();
    socket_.reset();
    writable_ = false;
    state_ = State::over;
}

kit::Reason Link::describe_end(const kit::Reason &cause) const {
    try {
        if (state_ != State::open) { return cause; }
        if (timed_out_) {
            return kit::Reason(fmt::format("the host at {} has been silent for {} s",
                                           remote_endpoint_.text(),
                                           shared_.settings.silence_timeout.count()));
        }
        return kit::Reason(
            fmt::format("the connection to {} ended: {}", remote_endpoint_.text(), cause.c_str()));
    } catch (const std::bad_alloc &shortage) { return kit::Reason(shortage); }
}

void Link::end(const kit::Reason &cause) {
    assert(state_ != State::over); // The host hears of an end once.
    if (state_ == State::dialling) { last_health_ = dial_->health(); }
    timed_out_ = std::strcmp(cause.c_str(), reason_for(ETIMEDOUT).c_str()) == 0;
    const kit::Reason text = describe_end(cause);
    // The peer will see only a closed socket, and may be the first to report.
    if (text.own_shortage() && !std::exchange(shared_.warned, true)) {
        shared_.host.base->log(shared_.host.base, WEFT_LOG_WARNING, "cannot keep a link: %s",
                               text.c_str());
    }
    // A forked child may have the socket too, and closing alone would then tell the peer nothing.
    if (state_ == State::open) { shutdown(socket_.get(), SHUT_RDWR); }
    leave_state();
    tell_host();
    if (const auto context = outbox_.abandon()) {
        shared_.host.completed(peer_, *context, WEFT_FAILED);
    }
    shared_.host.ended(peer_, text.c_str());
}

} // namespace weft::tcp
