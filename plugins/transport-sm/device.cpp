// The data path's slower parts: the pool, sleeping, the end of a link, and the single copy.
#include "device.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <weft/kit/local_socket.hpp>

namespace weft::sm {
namespace {

// What the socket of a link carries.
constexpr char wake_up = 'w';
constexpr char pool_file = 'p';

} // namespace

Device::Device(const weft_transport_host &host, uint32_t index, weft_device_info &info)
    : host_(host), pool_threshold_(static_cast<size_t>(parameter(pool_threshold))) {
    if (index > 0) { throw kit::Declined("there is one device"); }
    try {
        listen();
    } catch (const std::system_error &error) { throw kit::Declined(error.what()); }
    info.label = "sm";
    info.scopes = WEFT_SCOPE_HOST;
    info.fd = poller_.get();
    info.max_send = max_message;
    info.eager_limit = static_cast<size_t>(parameter(eager_limit));
    info.fragment = std::bit_floor(max_message);
    if (WEFT_HAS(weft_device_info, &info, min_fragment)) {
        info.min_fragment = static_cast<size_t>(parameter(min_fragment));
    }
}

void Device::ring_bell(Link &link) {
    if (link.out->reader_wants.exchange(0) == 0) { return; }
    // A full socket is readable already, and a broken one is noticed when it is read.
    ::send(link.socket.get(), &wake_up, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool Device::lend_pool(Link &link) {
    link.pool_sent =
        link.pool_sent ||
        (pool_.open() && kit::send_with_file(link.socket.get(), &pool_file, 1, pool_.file()));
    if (!link.pool_sent) { return false; }
    if (pool_.exhausted()) {
        for (Link *other : active_) { reclaim(*other); }
    }
    return !pool_.exhausted();
}

void Device::reclaim(Link &link) {
    if (link.loans.empty()) { return; }
    const uint64_t consumed = link.writer.consumed();
    for (; !link.loans.empty() && link.loans.front().until <= consumed; link.loans.pop_front()) {
        pool_.give(link.loans.front().chunk);
    }
}

weft_result Device::send_slowly(Link &link, weft_bytes header, weft_bytes payload) {
    if (link.state != Link::State::up) {
        return link.state < Link::State::up ? WEFT_BUSY : WEFT_FAILED;
    }
    const size_t size = header.size + payload.size;
    const bool chunked = size > pool_threshold_;

    // Each receiver has a few chunks at most, so that one that stalls cannot hold them all. If many do,
    // the ring is big enough for any message.
    const auto most = static_cast<size_t>(parameter(chunks_per_peer));
    link.blocked_at = link.writer.consumed();
    link.blocked = true;
    reclaim(link);
    if (!chunked || (link.loans.size() < most && !lend_pool(link))) {
        link.blocked = !link.writer.write(header, payload);
    } else if (link.loans.size() < most && link.writer.make_room(line)) {
        const uint8_t chunk = pool_.take();
        const uint8_t start = aligned_start(header.size, 0);
        copy_part(pool_.chunk(chunk) + start, header);
        copy_part(pool_.chunk(chunk) + start + header.size, payload);
        link.writer.publish({0, static_cast<uint16_t>(size), start, static_cast<uint8_t>(chunk + 1)},
                            line);
        link.loans.push_back({link.writer.position(), chunk});
        link.blocked = false;
    }
    wake(link, wants_messages);
    return link.blocked ? WEFT_BUSY : WEFT_OK;
}

void Device::take_slowly(Link &link, Record record) {
    if (link.state == Link::State::ended) { return; }
    if (record.chunk != Record::wrap) {
        if (!link.peer_pool) { read_signals(link); }
        const bool valid = record.chunk != Record::in_ring && record.chunk <= Pool::chunk_count &&
                           link.peer_pool && size_t{record.start} + record.size <= Pool::chunk_size &&
                           link.reader.can_skip_line();
        if (!valid) {
            end(link, "its ring holds a malformed record");
            link.state = Link::State::ended;
            return;
        }
        host_.receive(link.peer,
                      link.peer_pool.get() + (record.chunk - 1) * Pool::chunk_size + record.start,
                      record.size);
    }
    link.reader.pop(record);
    wake(link, wants_room);
}

void Device::read_signals(Link &link) {
    constexpr int most = 512;
    for (int count = 0; count < most && link.socket; ++count) {
        char signal = 0;
        kit::Fd file;
        const ssize_t size = kit::receive_with_file(link.socket.get(), &signal, 1, file);
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) { return; }
        // A peer that left wake-ups unread resets the socket, and what it sent comes after that error.
        if (size < 0 && errno == ECONNRESET) { continue; }
        if (size <= 0) { return end(link, "the process has closed its end"); }
        try {
            if (signal == pool_file) { link.peer_pool = kit::map_shared_file(file, Pool::size); }
        } catch (const std::runtime_error &error) { return end(link, error.what()); }
    }
}

/// The host hears of it from `report_ends`, once the ring is empty.
void Device::end(Link &link, std::string reason) {
    if (link.state > Link::State::up) { return; }
    link.state = link.state == Link::State::up ? Link::State::draining : Link::State::ended;
    link.reason = std::move(reason);
    forget(link.socket);
    chores_ = true;
}

bool Device::report_ends() {
    bool events = false;
    for (auto &[name, link] : links_) {
        if (Record record{}; link.state == Link::State::draining) {
            chores_ |= link.reader.peek(record);
            if (!link.reader.peek(record)) { link.state = Link::State::ended; }
        }
        if (link.state != Link::State::ended || link.peer == nullptr) { continue; }
        std::erase(active_, &link);
        host_.ended(std::exchange(link.peer, nullptr), link.reason.c_str());
        events = true;
    }
    return events;
}

bool Device::do_chores(uint32_t flags, bool events) {
    if ((flags & WEFT_PROGRESS_FULL) != 0) { events |= serve_sockets(); }
    if (std::exchange(chores_, false)) {
        for (const auto &[peer, context] : std::exchange(completions_, {})) {
            host_.completed(peer, context, WEFT_OK);
            events = true;
        }
        for (auto &[name, link] : links_) {
            if (link.state == Link::State::redialling) { dial(link); }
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
    bool work = chores_;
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
    // The peer reads chunks in place, so they cannot be lent again before it has.
    if (link.state == Link::State::up) { reclaim(link); }
    if (link.state == Link::State::up && !link.loans.empty()) { return WEFT_BUSY; }
    for (const Link::Loan &loan : link.loans) { pool_.give(loan.chunk); }
    forget(link.socket);
    std::erase(active_, &link);
    links_.erase({link.name.job, link.name.rank});
    chores_ |= !callers_.empty();
    return WEFT_OK;
}

weft_region *Device::register_memory(const weft_memory &memory, weft_key &key) {
    const auto policy = static_cast<SingleCopy>(parameter(single_copy));
    if (memory.kind != WEFT_MEMORY_HOST) { throw kit::Declined("the memory is not the host's"); }
    if (policy == SingleCopy::never || (policy == SingleCopy::crowded && host_.crowded(&host_) == 0)) {
        return nullptr;
    }
    const bool readable = (memory.access & WEFT_ACCESS_REMOTE_READ) != 0;
    const iovec range{memory.base, readable ? memory.length : 0};
    key.length = sizeof range;
    std::memcpy(key.bytes, &range, sizeof range);
    return static_cast<weft_region *>(memory.base);
}

weft_result Device::get(Link &link, const weft_transfer &transfer) {
    if (link.state != Link::State::up) {
        return link.state < Link::State::up ? WEFT_BUSY : WEFT_FAILED;
    }
    iovec remote{};
    if (link.pid == 0 || transfer.key->length != sizeof remote) { return WEFT_DECLINED; }
    std::memcpy(&remote, transfer.key->bytes, sizeof remote);
    if (transfer.offset > remote.iov_len || transfer.length > remote.iov_len - transfer.offset) {
        return WEFT_DECLINED;
    }

    remote = {static_cast<std::byte *>(remote.iov_base) + transfer.offset, transfer.length};
    const iovec local{transfer.buffer, transfer.length};
    if (process_vm_readv(link.pid, &local, 1, &remote, 1, 0) != static_cast<ssize_t>(transfer.length)) {
        host_.base->log(host_.base, WEFT_LOG_INFO, "copies twice from now on: process_vm_readv: %s",
                        std::strerror(errno));
        link.pid = 0;
        return WEFT_DECLINED;
    }
    completions_.emplace_back(link.peer, transfer.context);
    chores_ = true;
    return WEFT_OK;
}

} // namespace weft::sm
