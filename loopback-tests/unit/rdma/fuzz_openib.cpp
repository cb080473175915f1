// Addresses, connection messages and settings, as any bytes.
#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "selection.hpp"
#include "wireup.hpp"

using namespace weft::openib;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const auto a = parse_address({data, size / 2});
    const auto b = parse_address({data + size / 2, size / 2});
    if (a && b && (affinity(*a, *b) != affinity(*b, *a) || to_text(a->gid).empty())) { std::abort(); }

    // No run of messages makes a listener connect: that takes `ready`.
    Wireup listener(size % 2 == 0);
    for (size_t at = 0; at < size; at += sizeof(Message)) {
        const auto message = parse_message({data + at, size - at});
        if (!message) { continue; }
        const Wireup::Moment moment{Clock::time_point(std::chrono::seconds(at)), message->nonce};
        if (message->kind == Kind::request) { listener.on_request(message->dial, moment); }
        if (message->kind == Kind::reply) { listener.on_reply(message->dial, message->nonce); }
        if (message->kind > Kind::reply) {
            listener.on_rejection(message->kind, message->nonce, moment);
        }
        listener.on_timer(moment);
        if (listener.phase() == Wireup::Phase::connected) { std::abort(); }
    }

    const std::string_view text(reinterpret_cast<const char *>(data), size);
    try {
        if (text.starts_with('0') ? parse_partition(text) == 0
                                  : PortFilter(text).place("a", 1) > size) {
            std::abort();
        }
    } catch (const std::invalid_argument &error) {
        if (*error.what() == '\0') { std::abort(); }
    }
    return 0;
}
