// The shared-memory ring, with both ends in one thread so that any interleaving can be drawn.
#include "ring.hpp"

#include <deque>
#include <memory>

#include "../pick.hpp"

namespace weft::sm {
namespace {

struct Channel {
    std::unique_ptr<Ring> ring = std::make_unique<Ring>();
    RingWriter writer{ring.get()};
    RingReader reader{ring.get()};

    bool write(const std::string &message, size_t header) {
        return writer.write({message.data(), header},
                            {message.data() + header, message.size() - header});
    }

    std::optional<std::string> read() {
        for (Record record{}; reader.peek(record); reader.pop(record)) {
            if (record.chunk == Record::wrap) { continue; }
            std::string message(reinterpret_cast<const char *>(reader.message(record)), record.size);
            reader.pop(record);
            return message;
        }
        return std::nullopt;
    }
};

/// Every word looks like a record that is due soon.
std::string treacherous(size_t size, uint32_t sequence) {
    std::string bytes(size, 'x');
    for (size_t at = 0; at + sizeof sequence <= size; at += sizeof(Record)) {
        std::memcpy(&bytes[at], &sequence, sizeof sequence);
    }
    return bytes;
}

RC_GTEST_PROP(Ring, DeliversExactlyWhatWasWritten, ()) {
    Channel channel;
    std::deque<std::string> expected;
    const int longest = *rc::gen::element(64, 3000, static_cast<int>(max_message));
    for (int step = 0, written = 0; step < 300; ++step) {
        const std::string message = treacherous(pick(0, longest), written + pick(1, 30));
        if (pick(0, 1) == 1 && channel.write(message, std::min<size_t>(message.size(), 16))) {
            expected.push_back(message);
            ++written;
        } else if (expected.empty()) {
            RC_ASSERT(!channel.read());
        } else {
            RC_ASSERT(channel.read() == expected.front());
            expected.pop_front();
        }
    }
}

RC_GTEST_PROP(Ring, AnyMessageFitsOnceTheReaderHasCaughtUp, ()) {
    Channel channel;
    for (int step = 0; step < 50; ++step) {
        const std::string message(
            pick(0, 1) == 1 ? pick(0, 200) : pick(0, static_cast<int>(max_message)), 'm');
        // The first try may only write a wrap.
        const bool written =
            channel.write(message, 0) || (!channel.read() && channel.write(message, 0));
        RC_ASSERT(written);
        RC_ASSERT(channel.read() == message);
    }
}

} // namespace
} // namespace weft::sm
