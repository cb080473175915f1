#include "peers/card.hpp"

#include "base/codec.hpp"

namespace weft {

std::string encode(const Card &card) {
    Writer out;
    out.number(wire_version).raw(card.name.job).number(card.name.rank);
    out.raw(card.host).raw(card.machine).raw(card.secret).text(card.host_name).text(card.cpus);
    out.number(card.endpoints.size());
    for (const Endpoint &endpoint : card.endpoints) {
        out.number(endpoint.device).text(endpoint.plugin).number(endpoint.protocol);
        out.number(endpoint.priority).number(endpoint.scopes).text(endpoint.address);
    }
    return out.number(card.resumes ? 1 : 0).take();
}

Card decode_card(std::string_view bytes) {
    Reader in(bytes);
    if (const uint64_t version = in.number(); version != wire_version) {
        throw Error(WEFT_ERR_UNREACHABLE, "its Weft has wire version {}, and this one has {}", version,
                    wire_version);
    }
    Card card;
    card.name.job = in.raw<uint64_t>();
    card.name.rank = in.number(INT32_MAX);
    card.host = in.raw<uint64_t>();
    card.machine = in.raw<uint64_t>();
    card.secret = in.raw<decltype(card.secret)>();
    card.host_name = in.text(255);
    card.cpus = in.text(4096);
    card.endpoints.resize(in.number(max_devices));
    for (Endpoint &endpoint : card.endpoints) {
        endpoint.device = static_cast<uint32_t>(in.number(max_devices - 1));
        endpoint.plugin = in.text(255);
        endpoint.protocol = static_cast<uint32_t>(in.number(UINT32_MAX));
        endpoint.priority = static_cast<uint32_t>(in.number(1000));
        endpoint.scopes = static_cast<uint32_t>(in.number(UINT32_MAX));
        endpoint.address = in.text(WEFT_MAX_ADDRESS);
    }
    card.resumes = in.number(1) != 0;
    // What follows is left for later releases to define.
    return card;
}

} // namespace weft
