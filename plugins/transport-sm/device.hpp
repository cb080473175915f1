// Shared memory between the processes of one host.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <span>
#include <vector>
#include <weft/kit/acceptor.hpp>
#include <weft/kit/transport.hpp>

#include "link.hpp"

namespace weft::sm {

enum Parameter : uint8_t {
    eager_limit,
    min_fragment,
    pool_threshold,
    chunks_per_peer,
    single_copy,
    shortage_timeout,
    large_rings
};
enum class SingleCopy : uint8_t { crowded, always, never, measured };

class Device {
public:
    using Link = sm::Link;

    Device(const weft_transport_host &host, uint32_t index, weft_device_info &info);
    [[nodiscard]] const weft_transport_host &host() const { return host_; }

    Link &connect(const weft_dial &dial);
    weft_result disconnect(Link &link);

    [[gnu::always_inline]] weft_result send(Link &link, weft_bytes header, weft_bytes payload,
                                            uint32_t flags) {
        if (header.size + payload.size >= link.direct_below || !link.writer.write(header, payload))
            [[unlikely]] {
            return send_slowly(link, header, payload);
        }
        if ((flags & WEFT_SEND_MORE) != 0) { link.writer.look_ahead(); }
        link.blocked = false;
        wake(link, wants_messages);
        return WEFT_OK;
    }

    [[gnu::always_inline]] bool progress(uint32_t flags) {
        bool events = false;
        for (Link *link : std::span(active_.data(), lively_)) { events |= read(*link, flags); }
        if (lively_ < active_.size() && (!events || (flags & WEFT_PROGRESS_FULL) != 0)) {
            events |= read_idle_links(flags);
        }
        if ((flags & WEFT_PROGRESS_FULL) != 0 || news_ || holding_ + fetches_ > 0 || (events && armed_))
            [[unlikely]] {
            return progress_slowly(flags, events);
        }
        return events;
    }

    weft_result arm();

    // A single copy by the kernel (single_copy.cpp).
    weft_region *register_memory(const weft_memory &memory, weft_key &key);
    void deregister_memory(weft_region * /*region*/) {}
    weft_result get(Link &link, const weft_transfer &transfer);

private:
    using Clock = kit::Timer::Clock;

    static void wake(Link &link, uint32_t reason) {
        // No fence: the host's first sleep is short, which covers a store that is still on its way. But
        // the compiler must not look before it stores, as the process could be preempted in between.
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if ((link.out->reader_wants.load(std::memory_order_relaxed) & reason) != 0) [[unlikely]] {
            ring_bell(link);
        }
    }

    [[gnu::always_inline]] bool read(Link &link, uint32_t flags) {
        Record record{};
        if (!link.reader.peek(record)) { return false; }
        int most = (flags & WEFT_PROGRESS_MANY) != 0 ? 32 : 1;
        do {
            take(link, record);
        } while (--most > 0 && link.reader.peek(record) && link.state == Link::State::up);
        return true;
    }

    [[gnu::always_inline]] void take(Link &link, Record record) {
        const std::byte *message =
            record.chunk == Record::in_ring ? link.reader.message(record) : nullptr;
        if (message == nullptr) [[unlikely]] { return take_slowly(link, record); }
        host_.receive(link.peer, message, record.size);
        if (link.reader.pop(record)) [[unlikely]] { wake(link, wants_room); }
    }

    [[nodiscard]] int64_t parameter(Parameter which) const { return host_.base->values[which].number; }

    // The data path (device.cpp).
    static void ring_bell(Link &link);
    weft_result send_slowly(Link &link, weft_bytes header, weft_bytes payload);
    [[nodiscard]] Chunk &chunk(const Link &link, size_t number) const;
    int claim_chunk(Link &link);
    bool write(Link &link, weft_bytes header, weft_bytes payload);
    bool write_chunk(Link &link, weft_bytes header, weft_bytes payload);
    bool write_parts(Link &link);
    bool push_held();
    void take_slowly(Link &link, Record record);
    bool take_chunk(Link &link, Record record);
    bool take_part(Link &link, Record record);
    bool read_idle_links(uint32_t flags);
    void rest_quiet_links();
    void stop_polling(Link &link);
    void open_direct_path(Link &link) const;
    bool progress_slowly(uint32_t flags, bool events);
    void read_signals(Link &link);
    void take_pool(Link &link);
    bool report_ends();
    void end(Link &link, kit::Reason reason);
    void end(Link &link, const char *reason) { end(link, kit::Reason(reason)); }
    void warn_once(const char *what, const kit::Reason &reason);

    // Single copies (single_copy.cpp).
    [[nodiscard]] SingleCopy policy() const { return static_cast<SingleCopy>(parameter(single_copy)); }
    [[nodiscard]] bool is_crowded() const { return host_.crowded(&host_) != 0; }
    void admit_siblings() const;
    bool read_share(Link &link, const SharedCopy::Piece &whole) const;
    static void write_share(Link &link);
    bool finish_fetch(Link &link);
    bool finish_fetches();

    // Making links (dialling.cpp).
    Link &add_link(weft_name name);
    bool serve_sockets();
    void dial(Link &link);
    void dial_later(Link &link);
    void stumble(Link &link, kit::Reason reason);
    void continue_dial(Link &link);
    void answer(Link &link);
    bool pass_rings(Link &link);
    void retry();
    void bring_up(Link &link, bool dialler);

    // Taking others' dials (listening.cpp).
    void listen();
    void accept_callers();
    bool evict_caller();
    void hear_caller(int fd);
    void hear(std::list<Caller>::iterator caller);
    bool continue_call(Caller &caller);
    bool admit(Caller &caller);

    const weft_transport_host &host_;
    std::vector<Link *> active_; ///< The lively ones first, which every turn polls.
    size_t lively_ = 0;
    size_t next_idle_ = 0;
    size_t holding_ = 0; ///< Links with a message that is leaving in parts.
    size_t fetches_ = 0; ///< Links with a `get` under way.
    size_t pool_threshold_;
    size_t large_rings_ = 0; ///< Pairs that this process has made.
    bool news_ = false;      ///< The next progress has to report an end, or admit a caller.
    bool ending_ = false;
    bool armed_ = false;

    Poller poller_;
    kit::Timer retry_timer_{poller_};
    kit::SpareFd spare_; ///< Lent for a file that is closed at once, and to turn a caller away.
    kit::Fd listener_;
    std::list<Caller> callers_;

    Pool pool_;
    std::map<std::pair<uint64_t, uint64_t>, Link> links_;

    /// Since when the kernel has refused to pass files, if it does.
    std::optional<Clock::time_point> refused_since_;
    bool warned_ = false;
};

} // namespace weft::sm
