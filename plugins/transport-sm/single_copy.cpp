// Long messages copied by the kernel, straight from the sender's memory to the receiver's.
#include <sys/prctl.h>
#include <sys/uio.h>

#include <weft/kit/launch.hpp>

#include "device.hpp"

namespace weft::sm {
namespace {

/// Short enough to share the work evenly, and long beside the cost of a system call.
size_t piece_length(size_t length) { return std::clamp<size_t>(length / 8, 128 << 10, 1 << 20); }

bool read_piece(pid_t sender, const SharedCopy::Piece &piece) {
    const iovec here{piece.target, piece.length};
    const iovec there{piece.source, piece.length};
    return process_vm_readv(sender, &here, 1, &there, 1, 0) == static_cast<ssize_t>(piece.length);
}

/// A signal would find a zombie too, but that has no memory to read.
bool lives(pid_t sender, const SharedCopy::Piece &piece) {
    std::byte first{};
    return read_piece(sender, {piece.source, &first, 1});
}

bool write_piece(pid_t receiver, const SharedCopy::Piece &piece) {
    const iovec here{piece.source, piece.length};
    const iovec there{piece.target, piece.length};
    return process_vm_writev(receiver, &here, 1, &there, 1, 0) == static_cast<ssize_t>(piece.length);
}

/// The launcher's process on this host, from which the job's ranks descend; or 0.
pid_t find_launcher() {
    const auto fd = static_cast<int>(kit::whole_number(kit::variable("PMI_FD")).value_or(-1));
    ucred maker{};
    socklen_t size = sizeof maker;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &size) == 0) { return maker.pid; }
    return kit::variable("PMIX_RANK").empty() ? 0 : getppid();
}

} // namespace

/// Yama's scope 1 admits only ancestors, and ranks are siblings. Without Yama the call does nothing.
void Device::admit_siblings() const {
    const pid_t launcher = find_launcher();
    if (policy() != SingleCopy::never && launcher > 1) { prctl(PR_SET_PTRACER, launcher, 0, 0, 0); }
}

weft_region *Device::register_memory(const weft_memory &memory, weft_key &key) {
    if (memory.kind != WEFT_MEMORY_HOST) { throw kit::Declined("the memory is not the host's"); }
    if (policy() == SingleCopy::never || (policy() == SingleCopy::crowded && !is_crowded())) {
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
    if (link.fetch || !link.in->copy.is_settled()) { return WEFT_BUSY; }
    iovec remote{};
    if (link.pid == 0 || transfer.key->length != sizeof remote) { return WEFT_DECLINED; }
    std::memcpy(&remote, transfer.key->bytes, sizeof remote);
    if (transfer.offset > remote.iov_len || transfer.length > remote.iov_len - transfer.offset) {
        return WEFT_DECLINED;
    }

    if (policy() == SingleCopy::measured) {
        link.timing = {transfer.length, is_crowded(), Clock::now()};
        if (link.race().choose() == Way::two_copies) {
            link.timing.awaited = transfer.length;
            return WEFT_DECLINED;
        }
    }
    const SharedCopy::Piece whole{static_cast<std::byte *>(remote.iov_base) + transfer.offset,
                                  static_cast<std::byte *>(transfer.buffer), transfer.length};
    if (!read_share(link, whole)) { return link.in->copy.is_settled() ? WEFT_DECLINED : WEFT_BUSY; }
    link.fetch = {whole, transfer.context};
    ++fetches_;
    return WEFT_OK;
}

/// Reads all that the sender does not write. If that fails, the pair copies twice from then on.
bool Device::read_share(Link &link, const SharedCopy::Piece &whole) const {
    SharedCopy &copy = link.in->copy;
    const size_t step = piece_length(whole.length);
    copy.begin(whole, step);
    if (whole.length > step && link.leaving.empty()) {
        link.writer.write({}, {}, Record::help);
        wake(link, wants_messages);
    }
    while (const auto piece = copy.claim_first()) {
        const Clock::time_point began = Clock::now();
        if (link.pid != 0 && !read_piece(link.pid, *piece)) {
            host_.base->log(host_.base, WEFT_LOG_INFO, "copies twice from now on: process_vm_readv: %s",
                            std::strerror(errno));
            link.pid = 0;
        }
        link.timing.count_copy(piece->length, began);
    }
    return link.pid != 0;
}

void Device::write_share(Link &link) {
    while (link.pid != 0 && link.helps) {
        const auto piece = link.out->copy.claim_last();
        if (!piece) { break; }
        link.helps = write_piece(link.pid, *piece);
        link.out->copy.report(link.helps);
    }
    wake(link, wants_messages);
}

/// Completes the link's `get`, unless a live sender is still writing. Says whether it did.
bool Device::finish_fetch(Link &link) {
    const bool settled = link.in->copy.is_settled();
    if (!settled && (link.state == Link::State::up || lives(link.pid, link.fetch->whole))) {
        return false;
    }
    const auto [whole, context] = *std::exchange(link.fetch, std::nullopt);
    --fetches_;
    const size_t missing = settled ? link.in->copy.missing() : 0;
    bool done = settled;
    for (size_t at = whole.length - missing; done && at < whole.length; at += piece_length(missing)) {
        const size_t length = std::min(piece_length(missing), whole.length - at);
        done = read_piece(link.pid, {whole.source + at, whole.target + at, length});
    }
    if (done) {
        link.stop_timing(Way::one_copy);
    } else {
        end(link, "the rest of a long message could not be read");
    }
    host_.completed(link.peer, context, done ? WEFT_OK : WEFT_FAILED);
    return true;
}

bool Device::finish_fetches() {
    bool events = false;
    for (size_t i = 0; i < active_.size() && fetches_ > 0; ++i) {
        if (active_[i]->fetch) { events |= finish_fetch(*active_[i]); }
    }
    return events;
}

} // namespace weft::sm
