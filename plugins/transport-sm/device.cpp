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

const weft_transport_host &only_device(const weft_transport_host &host, uint32_t index) {
    if (index > 0) { throw kit::Declined("there is one device"); }
    return host;
}

} // namespace

Device::Device(const weft_transport_host &host, uint32_t index, weft_device_info &info) try
    : host_(only_device(host, index)), pool_threshold_(static_cast<size_t>(parameter(pool_threshold))) {
    listen();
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
/// the ring is big enough for any message. Short ones take it rather than wait for a chunk.
bool Device::write(Link &link, weft_bytes header, weft_bytes payload) {
    const size_t size = header.size + payload.size;
    if (size > pool_threshold_) {
        const auto most = static_cast<size_t>(parameter(chunks_per_peer));
        if (link.loans.size() >= most) { link.forget_read_loans(); }
        if (link.loans.size() < most) {
            if (write_chunk(link, header, payload)) { return true; }
        } else if (size > Ring::capacity / 4) {
            return false;
        }
    }
    return link.writer.write(header, payload);
}

weft_result Device::send_slowly(Link &link, weft_bytes header, weft_bytes payload) {
    if (link.state != Link::State::up) {
        return link.state < Link::State::up ? WEFT_BUSY : WEFT_FAILED;
    }
    link.blocked = !write(link, header, payload);
    if (link.blocked) {
        // A sleep ends when the reader moves on from here, so the refusal has to be no older than this.
        link.blocked_at = link.writer.consumed();
        link.blocked = !write(link, header, payload);
    }
    wake(link, wants_messages);
    return link.blocked ? WEFT_BUSY : WEFT_OK;
}

void Device::take_slowly(Link &link, Record record) {
    assert(link.state >= Link::State::up);
    if (link.state == Link::State::ended) { return; }
    if (record.chunk != Record::wrap) {
        // The writer's second pool is this end's first.
        const size_t number = (record.chunk - 1 + Pool::chunk_count) % (2 * Pool::chunk_count);
        const bool own = number < Pool::chunk_count;
        if (!own && !link.peer_pool.mapped()) { read_signals(link); }
        const bool valid = record.chunk != Record::in_ring && record.chunk <= 2 * Pool::chunk_count &&
                           (own ? link.pool_sent : link.peer_pool.mapped()) &&
                           size_t{record.start} + record.size <= Chunk::size &&
                           link.reader.can_skip_line();
        if (!valid) {
            end(link, "its ring holds a malformed record");
            link.state = Link::State::ended;
            return;
        }
        Chunk &full = chunk(link, number);
        host_.receive(link.peer, full.at(record.start), record.size);
        full.free();
        link.warm |= uint64_t{1} << number;
    }
    link.reader.pop(record);
    wake(link, wants_room);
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
    hang_up(link.socket);
    news_ = true;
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
                news_ = true;
            } else {
                link.state = Link::State::ended;
            }
        }
        if (link.state != Link::State::ended || link.peer == nullptr) { continue; }
        std::erase(active_, &link);
        host_.ended(std::exchange(link.peer, nullptr), link.reason.c_str());
        events = true;
    }
    return events;
}

bool Device::progress_slowly(uint32_t flags, bool events) {
    if ((flags & WEFT_PROGRESS_FULL) != 0) { events |= serve_sockets(); }
    if (std::exchange(news_, false)) {
        for (const auto &[peer, context] : std::exchange(completions_, {})) {
            host_.completed(peer, context, WEFT_OK);
            events = true;
        }
        events |= callers_.remove_if([&](Caller &caller) { return caller.rings && admit(caller); }) > 0;
        events |= report_ends();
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
        work |= link->reader.peek(record);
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
        if (link.loans.size() > 0) { return WEFT_BUSY; }
    } else if (link.peer_closed) {
        pool_.free_all(link.ticket);
        link.peer_pool.free_all(link.ticket);
    }
    hang_up(link.socket);
    std::erase(active_, &link);
    links_.erase({link.name.job, link.name.rank});
    news_ |= !callers_.empty();
    return WEFT_OK;
}

} // namespace weft::sm
