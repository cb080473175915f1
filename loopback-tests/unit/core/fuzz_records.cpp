// Cards, the terms in frames, and port names: each is refused, or encodes back to what it meant.
#include "base/error.hpp"
#include "dynamic/port_name.hpp"
#include "messages/terms.hpp"
#include "peers/routes.hpp"

namespace {

using namespace weft;

bool round_trips(char kind, std::string_view bytes) {
    if (kind % 3 == 0) {
        const Card card = decode_card(bytes);
        plan_routes(card, card, [](auto &&...) { return 1U; });
        return decode_card(encode(card)) == card;
    }
    if (kind % 3 == 1) {
        const std::string terms = encode(wire::decode_terms(bytes));
        return encode(wire::decode_terms(terms)) == terms;
    }
    const PortName port = parse_port_name(bytes);
    return parse_port_name(make_port_name(port.token, port.card)).token == port.token;
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const std::string_view input(reinterpret_cast<const char *>(data), size);
    try {
        if (size > 0 && !round_trips(input[0], input.substr(1))) { __builtin_trap(); }
    } catch (const Error &) { return 0; }
    return 0;
}
