#include "dynamic/port_name.hpp"

#include <sodium/utils.h>

#include <algorithm>

#include "base/codec.hpp"
#include "base/trim.hpp"

namespace weft {
namespace {

constexpr std::string_view scheme = "weft:";
constexpr int alphabet = sodium_base64_VARIANT_URLSAFE_NO_PADDING;
constexpr size_t longest = WEFT_MAX_PORT_NAME - 1;
constexpr size_t room = (longest - scheme.size()) * 3 / 4 - sizeof(uint64_t) - 2;

} // namespace

std::string make_port_name(uint64_t token, const Card &owner) {
    Card card = owner;
    card.host_name.clear();
    card.cpus.clear();
    card.endpoints.clear();

    // Each plugin's best device comes before any second one. Among those, the lowest priority comes
    // first, as the one most likely to reach anybody.
    std::vector<std::pair<size_t, Endpoint>> ranked;
    for (const Endpoint &endpoint : owner.endpoints) {
        const bool sibling = !ranked.empty() && ranked.back().second.plugin == endpoint.plugin;
        ranked.emplace_back(sibling ? ranked.back().first + 1 : 0, endpoint);
    }
    std::stable_sort(ranked.begin(), ranked.end(), [](const auto &a, const auto &b) {
        return std::pair(a.first, a.second.priority) < std::pair(b.first, b.second.priority);
    });
    for (const auto &[place, endpoint] : ranked) {
        card.endpoints.push_back(endpoint);
        if (encode(card).size() > room) { card.endpoints.pop_back(); }
    }

    const std::string bytes = Writer().raw(token).text(encode(card)).take();
    std::array<char, WEFT_MAX_PORT_NAME> text{};
    sodium_bin2base64(text.data(), text.size(), reinterpret_cast<const uint8_t *>(bytes.data()),
                      bytes.size(), alphabet);
    return std::string(scheme) + text.data();
}

PortName parse_port_name(std::string_view text) {
    try {
        text = trim(text);
        if (!text.starts_with(scheme)) {
            throw Error(WEFT_ERR_PORT, "it does not begin with {}", scheme);
        }
        if (text.size() > longest) { throw Error(WEFT_ERR_PORT, "it has over {} characters", longest); }
        text.remove_prefix(scheme.size());

        std::array<char, longest> bytes{};
        size_t size = 0;
        if (sodium_base642bin(reinterpret_cast<uint8_t *>(bytes.data()), bytes.size(), text.data(),
                              text.size(), nullptr, &size, nullptr, alphabet) != 0) {
            throw Error(WEFT_ERR_PORT, "it is cut short or has a foreign character");
        }
        Reader in({bytes.data(), size});
        const auto token = in.raw<uint64_t>();
        const std::string_view card = in.text();
        if (!in.empty()) { throw Error(WEFT_ERR_PORT, "something follows its end"); }
        return {token, decode_card(card)};
    } catch (const Error &error) {
        throw Error(WEFT_ERR_PORT, "the port name is malformed: {}", error.what());
    }
}

} // namespace weft
