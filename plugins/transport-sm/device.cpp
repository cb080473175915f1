// The data path's slower parts: chunks, sleeping, and the end of a link.
#include "device.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cassert>

#include "rendezvous.hpp"

namespace weft::sm {
namespace {

// What the socket of a link carries.
constexpr char wake_up = 'w';
constexpr char pool_file = 'p';

const weft_transport_host *only_device(const weft_transport_host *host, uint32_t index) {
    if (index > 0) { throw kit::Declined("there is one device"); }
    return host;
}

} // namespace

Device::Device(const weft_transport_host &host, uint32_t index, weft_device_info &info) try
    : host_(*only_device(&host, index)),
      pool_threshold_(static_cast<size_t>(parameter(pool_threshold))) {
    listen();
    admit_siblings();
    info.label = "sm";
    info.scopes = WEFT_SCOPE_HOST;
    info.fd = poller_.fd();
    info.max_send = max_message;
    info.eager_limit = static_cast<size_t>(parameter(eager_limit));
    info.fragment = std::bit_floor(max_message);
    info.min_fragment = static_cast<size_t>(parameter(min_fragment));
} catch (const std::system_error &error) { throw kit::Declined(kit::Reason(error).c_str()); }

void Device::ring_bell(Link &link) {
    if (link.out->reader_wants.exchange(0) == 0) { return; }
    // A full socket is readable already, and a broken one is noticed when it is read.
    ::send(link.socket.get(), &wake_up, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

Chunk &Device::chunk(const Link &link, size_t number) const {
    return number < Pool::chunk_count ? pool_[number] : link.peer_pool[number - Pool::chunk_count];
}

/// The chunk's number, or -1.
int Device::claim_chunk(Link &link) {
    while (link.warm != 0) {
        const int number = std::countr_zero(link.warm);
        link.warm &= link.warm - 1;
        if (chunk(link, number).claim(link.ticket)) { return number; }
    }
    // While the kernel takes no more files, the ring serves, and the next message asks again.
    if (!link.pool_sent && pool_.open()) {
        link.pool_sent = kit::send_with_file(link.socket.get(), &pool_file, 1, pool_.file());
    }
    return link.pool_sent ? pool_.claim_next(link.ticket) : -1;
}

bool Device::write_chunk(Link &link, weft_bytes header, weft_bytes payload) {
    const int number = link.writer.make_room(line) ? claim_chunk(link) : -1;
    if (number < 0) { return false; }
    const uint8_t start = aligned_start(header.size, sizeof Chunk::holder);
    std::byte *message = chunk(link, number).at(start);
    copy_part(message, header);
    copy_part(message + header.size, payload);
    link.writer.publish(
        {0, static_cast<uint16_t>(header.size + payload.size), start, static_cast<uint8_t>(number + 1)},
        line);
    link.loans.add(link.writer.position());
    return true;
}

/// Each receiver has a few chunks at most, so that one that stalls cannot hold them all. If many do,
/// the ring serves for any message. Short ones take it rather than wait for a chunk.
bool Device::write(Link &link, weft_bytes header, weft_bytes payload) {
    const size_t size = header.size + payload.size;
    const size_t longest = link.writer.longest();
    if (size > std::min(pool_threshold_, longest)) {
        const auto most = static_cast<size_t>(parameter(chunks_per_peer));
        if (link.loans.size() >= most) { link.forget_read_loans(); }
        if (link.loans.size() < most) {
            if (write_chunk(link, header, payload)) { return true; }
        } else if (size > std::min(Ring::capacity / 4, longest)) {
            return false;
        }
    }
    if (size <= longest) { return link.writer.write(header, payload); }
    if (!link.writer.make_room(line)) { return false; }

    link.leaving.resize(size);
    copy_part(link.leaving.data(), header);
    copy_part(link.leaving.data() + header.size, payload);
    link.left = 0;
    link.direct_below = 0;
    ++holding_;
    write_parts(link);
    return true;
}

/// Says whether any went.
bool Device::write_parts(Link &link) {
    const size_t before = link.left;
    link.blocked_at = link.writer.consumed();
    while (link.left < link.leaving.size()) {
        const size_t size = std::min(link.writer.longest(), link.leaving.size() - link.left);
        const bool last = link.left + size == link.leaving.size();
        if (!link.writer.write({}, {link.leaving.data() + link.left, size},
                               last ? Record::last_part : Record::part)) {
            break;
        }
        link.left += size;
    }
    link.blocked = link.left < link.leaving.size();
    if (!link.blocked) {
        link.leaving = std::vector<std::byte>();
        --holding_;
        open_direct_path(link);
    }
    wake(link, wants_messages);
    return link.left > before;
}

bool Device::push_held() {
    bool events = false;
    for (Link *link : active_) {
        if (link->leaving.empty() || link->state != Link::State::up) { continue; }
        events |= write_parts(*link);
        if (link->leaving.empty()) { host_.flushed(link->peer); }
    }
    return events;
}

void Device::open_direct_path(Link &link) const {
    link.direct_below = std::min(pool_threshold_, link.writer.longest()) + 1;
}

weft_result Device::send_slowly(Link &link, weft_bytes header, weft_bytes payload) {
    if (link.state != Link::State::up) {
        return link.state < Link::State::up ? WEFT_BUSY : WEFT_FAILED;
    }
    if (!link.leaving.empty()) { return WEFT_BUSY; }
    bool written = write(link, header, payload);
    if (!written) {
        // A sleep ends when the reader moves on from here, so the refusal has to be no older than this.
        link.blocked_at = link.writer.consumed();
        written = write(link, header, payload);
    }
    link.blocked = !written || !link.leaving.empty();
    wake(link, wants_messages);
    return !written ? WEFT_BUSY : link.leaving.empty() ? WEFT_OK : WEFT_HELD;
}

void Device::take_slowly(Link &link, Record record) {
    assert(link.state >= Link::State::up);
    if (link.state == Link::State::ended) { return; }
    const bool valid =
        record.chunk == Record::wrap || (record.chunk == Record::help && link.reader.can_skip_line()) ||
        (record.chunk >= Record::last_part ? take_part(link, record) : take_chunk(link, record));
    if (!valid) {
        end(link, "its ring holds a malformed record");
        link.state = Link::State::ended;
        return;
    }
    link.reader.pop(record);
    wake(link, wants_room);
    if (record.chunk == Record::help) { write_share(link); }
}

bool Device::take_chunk(Link &link, Record record) {
    // The writer's second pool is this end's first.
    const size_t number = (record.chunk - 1 + Pool::chunk_count) % (2 * Pool::chunk_count);
    const bool own = number < Pool::chunk_count;
    if (!own && !link.peer_pool.mapped()) { read_signals(link); }
    const bool valid = record.chunk != Record::in_ring && record.chunk <= 2 * Pool::chunk_count &&
                       (own ? link.pool_sent : link.peer_pool.mapped()) &&
                       size_t{record.start} + record.size <= Chunk::size && link.reader.can_skip_line();
    if (!valid) { return false; }
    Chunk &full = chunk(link, number);
    const auto began = link.timing.awaited > 0 ? Timing::Clock::now() : Timing::Clock::time_point();
    host_.receive(link.peer, full.at(record.start), record.size);
    full.free();
    link.warm |= uint64_t{1} << number;
    if (size_t &awaited = link.timing.awaited; awaited > 0) {
        link.timing.count_copy(record.size, began);
        awaited -= std::min<size_t>(awaited, record.size);
        if (awaited == 0) { link.stop_timing(Way::two_copies); }
    }
    return true;
}

bool Device::take_part(Link &link, Record record) {
    const std::byte *part = link.reader.message(record);
    if (part == nullptr || link.arriving.size() + record.size > max_message) { return false; }
    try {
        link.arriving.insert(link.arriving.end(), part, part + record.size);
    } catch (const std::bad_alloc &error) {
        end(link, kit::Reason(error));
        return false;
    }
    if (record.chunk == Record::last_part) {
        const std::vector<std::byte> message = std::exchange(link.arriving, {});
        host_.receive(link.peer, message.data(), message.size());
    }
    return true;
}

/// A few on each turn, and all on a full one. One that has a message is lively again.
bool Device::read_idle_links(uint32_t flags) {
    constexpr size_t few = 4;
    const size_t idle = active_.size() - lively_;
    bool events = false;
    if ((flags & WEFT_PROGRESS_FULL) != 0) { next_idle_ = lively_; }
    for (size_t left = (flags & WEFT_PROGRESS_FULL) != 0 ? idle : std::min(idle, few);
         left > 0 && lively_ < active_.size(); --left, ++next_idle_) {
        if (next_idle_ < lively_ || next_idle_ >= active_.size()) { next_idle_ = lively_; }
        if (!read(*active_[next_idle_], flags)) { continue; }
        std::swap(active_[next_idle_], active_[lively_++]);
        events = true;
    }
    return events;
}

/// Those that have brought nothing since the last full turn, if there are more than any turn can
/// afford.
void Device::rest_quiet_links() {
    constexpr size_t few = 8;
    if (active_.size() <= few) {
        lively_ = active_.size();
        return;
    }
    for (size_t i = lively_; i-- > 0;) {
        Link &link = *active_[i];
        if (std::exchange(link.sequence_at_sweep, link.reader.sequence()) == link.reader.sequence()) {
            std::swap(active_[i], active_[--lively_]);
        }
    }
}

void Device::stop_polling(Link &link) {
    const auto found = std::ranges::find(active_, &link);
    if (found == active_.end()) { return; }
    lively_ -= std::cmp_less(found - active_.begin(), lively_) ? 1 : 0;
    holding_ -= link.leaving.empty() ? 0 : 1;
    active_.erase(found);
}

void Device::read_signals(Link &link) {
    constexpr int most = 512;
    for (int count = 0; count < most && link.socket; ++count) {
        // A signal that may bring a file is looked at first, to have a descriptor ready for it.
        const int peek = link.peer_pool.mapped() ? 0 : MSG_PEEK;
        char signal = 0;
        const ssize_t size = recv(link.socket.get(), &signal, 1, MSG_DONTWAIT | peek);
        if (would_block(size)) { return; }
        // A peer that left wake-ups unread resets the socket, and what it sent comes after that error.
        if (size < 0 && errno == ECONNRESET) { continue; }
        link.peer_closed = size == 0;
        if (size <= 0) { return end(link, "the process has closed its end"); }
        if (peek != 0 && signal == pool_file) {
            take_pool(link);
        } else if (peek != 0) {
            recv(link.socket.get(), &signal, 1, MSG_DONTWAIT);
        }
    }
}

void Device::take_pool(Link &link) {
    try {
        spare_.lend([&] {
            char signal = 0;
            kit::Fd file;
            // The reset of a socket is reported once, ahead of what is there to read.
            while (kit::receive_with_file(link.socket.get(), &signal, 1, file) < 0 &&
                   errno == ECONNRESET) {}
            link.peer_pool.map(file);
        });
    } catch (const std::exception &error) { end(link, kit::Reason(error)); }
}

/// The host hears of it from `report_ends`. Only a peer that has closed gets its ring emptied first: a
/// live one takes this end's closing to mean that its chunks are read no more.
void Device::end(Link &link, kit::Reason reason) {
    if (link.state > Link::State::up) { return; }
    // The peer will see only a closed socket, and may be the first to report.
    if (reason.own_shortage()) { warn_once("cannot keep a link", reason); }
    link.state = link.peer_closed ? Link::State::draining : Link::State::ended;
    link.reason = std::move(reason);
    link.direct_below = 0;
    hang_up(link.socket);
    news_ = ending_ = true;
}

void Device::warn_once(const char *what, const kit::Reason &reason) {
    if (std::exchange(warned_, true)) { return; }
    host_.base->log(host_.base, WEFT_LOG_WARNING, "%s: %s", what, reason.c_str());
}

bool Device::report_ends() {
    bool events = false;
    for (auto &[name, link] : links_) {
        if (link.state == Link::State::draining) {
            Record record{};
            if (link.reader.peek(record)) {
                news_ = ending_ = true;
            } else {
                link.state = Link::State::ended;
            }
        }
        if (link.state != Link::State::ended || link.peer == nullptr) { continue; }
        if (link.fetch && !finish_fetch(link)) {
            news_ = ending_ = true;
            continue;
        }
        stop_polling(link);
        host_.ended(std::exchange(link.peer, nullptr), link.reason.c_str());
        events = true;
    }
    return events;
}

bool Device::progress_slowly(uint32_t flags, bool events) {
    if ((flags & WEFT_PROGRESS_FULL) != 0) {
        rest_quiet_links();
        events |= serve_sockets();
    }
    if (holding_ > 0) { events |= push_held(); }
    if (fetches_ > 0) { events |= finish_fetches(); }
    if (std::exchange(news_, false)) {
        events |= callers_.remove_if([&](Caller &caller) { return caller.rings && admit(caller); }) > 0;
        events |= std::exchange(ending_, false) && report_ends();
    }
    // Until there is work the flags stay up, across the host's short sleep and its long one.
    if (events && std::exchange(armed_, false)) {
        for (Link *link : active_) { link->in->reader_wants.store(0, std::memory_order_relaxed); }
    }
    return events;
}

weft_result Device::arm() {
    armed_ = true;
    for (Link *link : active_) {
        link->in->reader_wants.store(wants_messages | (link->blocked ? wants_room : 0),
                                     std::memory_order_relaxed);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    bool work = news_;
    for (Link *link : active_) {
        Record record{};
        work |= link->reader.peek(record) || (link->fetch && link->in->copy.is_settled());
        if (link->blocked && link->writer.consumed() != link->blocked_at) {
            link->blocked = false;
            work = true;
        }
    }
    return work ? WEFT_BUSY : WEFT_OK;
}

weft_result Device::disconnect(Link &link) {
    // Chunks that are left unread are freed by the end that goes second, when neither can touch them.
    // If that is killed first they are lost, and the rings carry more.
    if (link.state == Link::State::up) {
        link.forget_read_loans();
        if (link.loans.size() > 0 || !link.leaving.empty()) { return WEFT_BUSY; }
    } else if (link.peer_closed) {
        pool_.free_all(link.ticket);
        link.peer_pool.free_all(link.ticket);
    }
    hang_up(link.socket);
    stop_polling(link);
    links_.erase({link.name.job, link.name.rank});
    news_ |= !callers_.empty();
    return WEFT_OK;
}

} // namespace weft::sm
