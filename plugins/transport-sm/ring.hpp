// One direction of a pair: a ring of cache lines with one writer and one reader.
//
// A record begins with a word that the writer stores last and the reader polls, so a short message
// crosses between cores as a single line. The reader publishes its position only now and then.
#pragma once

#include <weft/plugin/plugin.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shared_copy.hpp"

namespace weft::sm {

constexpr size_t line = 64;

/// A round 32 KiB of payload, and a header.
constexpr size_t max_message = (size_t{32} << 10) + line / 2;

constexpr size_t whole_lines(size_t size) { return (size + line - 1) & ~(line - 1); }

struct Record {
    static constexpr uint8_t in_ring = 0;
    static constexpr uint8_t help = 252;      ///< No message: the writer has begun a SharedCopy.
    static constexpr uint8_t last_part = 253; ///< In the ring, of a message that is too long for it.
    static constexpr uint8_t part = 254;
    static constexpr uint8_t wrap = 255; ///< No message: the next record is at the ring's start.

    uint32_t sequence;
    uint16_t size;
    uint8_t start; ///< Of the message, from the record's word or from its chunk.
    uint8_t chunk; ///< 1 + its number as the writer counts, or one of the above.
};

// Why a process is asleep.
constexpr uint32_t wants_messages = 1;
constexpr uint32_t wants_room = 2;

/// Nine pages, enough for the longest message, or only the first of them. Each field has two lines,
/// since CPUs fetch them in pairs.
struct Ring {
    static constexpr size_t capacity = (size_t{36} << 10) - 4 * line;
    static constexpr size_t small_capacity = (size_t{4} << 10) - 4 * line;
    static constexpr size_t size_for(size_t room) { return room + 4 * line; }

    alignas(2 * line) std::atomic<uint64_t> consumed;
    alignas(2 * line) std::atomic<uint32_t> reader_wants;
    alignas(line) SharedCopy copy; ///< From the writer to the reader.
    alignas(2 * line) std::byte bytes[capacity];

    std::atomic_ref<uint64_t> word(size_t offset) {
        return std::atomic_ref(*reinterpret_cast<uint64_t *>(bytes + offset));
    }
};

static_assert(sizeof(Ring) == Ring::size_for(Ring::capacity));

/// Where a message starts, so that its payload is aligned to a line and `reserved` bytes stay clear.
constexpr uint8_t aligned_start(size_t header, size_t reserved) {
    return static_cast<uint8_t>(whole_lines(header + reserved) - header);
}

inline void copy_part(std::byte *to, weft_bytes part) {
    const auto *from = static_cast<const std::byte *>(part.data);
    if (part.size - 8 <= 8) {
        std::memcpy(to, from, 8);
        std::memcpy(to + part.size - 8, from + part.size - 8, 8);
    } else if (part.size != 0) {
        std::memcpy(to, from, part.size);
    }
}

class RingWriter {
public:
    explicit RingWriter(Ring *ring = nullptr, size_t capacity = Ring::capacity)
        : ring_(ring), capacity_(capacity) {}

    /// The longest message that it takes whole.
    [[nodiscard]] size_t longest() const {
        return capacity_ == Ring::capacity ? max_message : capacity_ / 4;
    }

    /// How far the writer has come, and how far it knows the reader to have come.
    [[nodiscard]] uint64_t position() const { return lap_ + offset_; }
    [[nodiscard]] uint64_t consumed() const { return ring_->consumed.load(std::memory_order_acquire); }

    /// False if there is no room. It may then still have written a wrap, for the reader to see.
    [[gnu::always_inline]] bool write(weft_bytes header, weft_bytes payload,
                                      uint8_t kind = Record::in_ring) {
        const size_t size = header.size + payload.size;
        assert(size <= longest());
        const uint8_t start =
            size <= line - sizeof(Record) ? sizeof(Record) : aligned_start(header.size, sizeof(Record));
        const size_t span = whole_lines(start + size);
        if (!make_room(span)) [[unlikely]] { return false; }

        // The reader polls the first line, so that is touched last and all at once.
        std::byte *message = ring_->bytes + offset_ + start;
        copy_part(message + header.size, payload);
        copy_part(message, header);
        publish({0, static_cast<uint16_t>(size), start, kind}, span);
        return true;
    }

    /// In a burst, takes a later line from the reader's cache now, so that its store will not stall.
    [[gnu::always_inline]] void look_ahead() const {
        __builtin_prefetch(ring_->bytes + std::min(offset_ + 4 * line, capacity_), 1);
    }

    bool make_room(size_t span) { return offset_ + span < limit_ || find_room(span); }

    /// After `make_room`.
    void publish(Record record, size_t span) {
        assert(span % line == 0 && offset_ + span < limit_ && limit_ <= capacity_);
        // A payload of the last lap may look like the next record.
        const auto next = ring_->word(offset_ + span);
        if (std::bit_cast<Record>(next.load(std::memory_order_relaxed)).sequence == sequence_ + 1)
            [[unlikely]] {
            next.store(std::bit_cast<uint64_t>(Record{sequence_, 0, 0, 0}), std::memory_order_relaxed);
        }
        store(record);
        offset_ += span;
    }

private:
    void store(Record record) {
        record.sequence = sequence_++;
        // Written last: the reader takes a matching sequence number to mean that the rest is complete.
        ring_->word(offset_).store(std::bit_cast<uint64_t>(record), std::memory_order_release);
    }

    /// The line after a record is always free, for the check in `publish` and for a wrap.
    [[gnu::noinline]] bool find_room(size_t span) {
        if (offset_ + span >= capacity_) {
            store({0, 0, 0, Record::wrap});
            lap_ += capacity_;
            offset_ = 0;
        }
        const uint64_t reader = consumed();
        limit_ = reader >= lap_ ? capacity_ : reader + capacity_ > lap_ ? reader + capacity_ - lap_ : 0;
        return offset_ + span < limit_;
    }

    Ring *ring_;
    size_t capacity_;
    size_t offset_ = 0;
    size_t limit_ = 0; ///< Bytes before it are known to be free.
    uint32_t sequence_ = 1;
    uint64_t lap_ = 0;
};

class RingReader {
public:
    explicit RingReader(Ring *ring = nullptr, size_t capacity = Ring::capacity)
        : ring_(ring), capacity_(capacity) {}

    /// Changes with each record that is read.
    [[nodiscard]] uint32_t sequence() const { return sequence_; }

    /// True if `record` is the next one.
    bool peek(Record &record) const {
        record = std::bit_cast<Record>(ring_->word(offset_).load(std::memory_order_acquire));
        return record.sequence == sequence_;
    }

    /// Null if the record does not fit in the ring.
    [[nodiscard]] const std::byte *message(Record record) const {
        const bool fits = offset_ + whole_lines(size_t{record.start} + record.size) < capacity_;
        return fits && record.start >= sizeof(Record) ? ring_->bytes + offset_ + record.start : nullptr;
    }

    [[nodiscard]] bool can_skip_line() const { return offset_ + line < capacity_; }

    /// Moves past a record. True if it has told the writer, which may be waiting for that.
    bool pop(Record record) {
        ++sequence_;
        if (record.chunk == Record::in_ring) [[likely]] {
            // A branch lets the CPU guess where the next record is, before this one has arrived.
            const size_t end = size_t{record.start} + record.size;
            offset_ += line;
            if (end > line) [[unlikely]] { offset_ += whole_lines(end) - line; }
            if (offset_ < report_at_) [[likely]] { return false; }
        } else if (record.chunk == Record::wrap) {
            lap_ += capacity_;
            offset_ = 0;
        } else {
            offset_ += record.chunk >= Record::last_part
                           ? whole_lines(size_t{record.start} + record.size)
                           : line;
        }
        report_at_ = offset_ + capacity_ / 4;
        ring_->consumed.store(lap_ + offset_, std::memory_order_release);
        return true;
    }

private:
    Ring *ring_;
    size_t capacity_;
    size_t offset_ = 0;
    uint32_t sequence_ = 1;
    size_t report_at_ = capacity_ / 4;
    uint64_t lap_ = 0;
};

} // namespace weft::sm
