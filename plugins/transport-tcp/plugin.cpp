// TCP over IPv4 and IPv6: the descriptor and the parameters.
#include <fmt/core.h>

#include <weft/kit/transport.hpp>

#include "device.hpp"

namespace weft::tcp {
namespace {

constexpr int64_t mebibyte = 1 << 20;

constexpr std::array parameters = {
    kit::text("IF_INCLUDE", "",
              "The only interfaces to offer other hosts, best first: names (eth0, ib*) or subnets "
              "(10.1.0.0/16)"),
    kit::text("IF_EXCLUDE", "", "Interfaces not to offer other hosts: names or subnets"),
    kit::text("PORTS", "", "The ports to listen on, such as 20000-20255; any free port if empty"),
    kit::integer("RAILS", "4", 1, 8, "The most interfaces over which a large message is striped"),
    kit::integer("CONNECT_TIMEOUT", "20", 1, 120,
                 "Seconds for the kernel at one address to answer; the process may take any time"),
    kit::integer("SILENCE_TIMEOUT", "60", 2, 600,
                 "Seconds after which a host whose kernel has stopped answering counts as dead"),
    kit::bytes("MERGE", "64K", 0, mebibyte,
               "How much of a burst of nonblocking sends may share one system call; 0 turns that off"),
    kit::bytes("EAGER_LIMIT", "256K", 1, mebibyte, "Larger messages wait for the matching receive"),
    kit::bytes("FRAGMENT", "60K", WEFT_MIN_SEND, mebibyte,
               "The size of the pieces of a message that is eager or not contiguous"),
    kit::bytes("PUT_THRESHOLD", "16K", 1, 1024 * mebibyte,
               "A message this large that waited for its receive is read straight into the buffer"),
    kit::bytes("PUT_SIZE", "4M", 4096, 1024 * mebibyte,
               "The size of the pieces of such a message, between which other messages can pass"),
    kit::bytes("READ_SIZE", "128K", 64, mebibyte, "How much to read when it is not known what comes"),
    kit::bytes("SOCKET_BUFFER", "0", 0, 1024 * mebibyte,
               "The kernel's send and receive buffers for each connection; 0 lets it tune them"),
    kit::integer("DIRECT_LINKS", "2", 0, 64,
                 "With at most this many connections, each is polled directly and not through epoll"),
};

consteval size_t index_of(std::string_view name) {
    size_t index = 0;
    while (parameters.at(index).name != name) { ++index; }
    return index;
}

PortRange parse_ports(const std::string &text) {
    std::string range = text;
    std::erase_if(range, [](unsigned char letter) { return std::isspace(letter) != 0; });
    if (range.empty()) { return {}; }

    const size_t dash = range.find_first_of("-:");
    const auto first = parse_number(range.substr(0, dash), UINT16_MAX);
    const auto last = dash == range.npos ? first : parse_number(range.substr(dash + 1), UINT16_MAX);
    if (!first || !last || *first == 0 || *first > *last) {
        throw std::invalid_argument(fmt::format("WEFT_TRANSPORT_TCP_PORTS=\"{}\" is not valid; use a "
                                                "range within 1-65535, such as 20000-20255",
                                                text));
    }
    return {static_cast<uint16_t>(*first), static_cast<uint16_t>(*last)};
}

} // namespace

Settings Settings::read(const weft_host &host) {
    const auto text = [&](size_t index) { return host.values[index].text; };
    const auto number = [&](size_t index) { return static_cast<size_t>(host.values[index].number); };
    return {.include = {"WEFT_TRANSPORT_TCP_IF_INCLUDE", text(index_of("IF_INCLUDE"))},
            .exclude = {"WEFT_TRANSPORT_TCP_IF_EXCLUDE", text(index_of("IF_EXCLUDE"))},
            .ports = parse_ports(text(index_of("PORTS"))),
            .rails = number(index_of("RAILS")),
            .connect_timeout = std::chrono::seconds(number(index_of("CONNECT_TIMEOUT"))),
            .silence_timeout = std::chrono::seconds(number(index_of("SILENCE_TIMEOUT"))),
            .merge = number(index_of("MERGE")),
            .eager_limit = number(index_of("EAGER_LIMIT")),
            .fragment = number(index_of("FRAGMENT")),
            .put_threshold = number(index_of("PUT_THRESHOLD")),
            .put_size = number(index_of("PUT_SIZE")),
            .read_size = number(index_of("READ_SIZE")),
            .socket_buffer = static_cast<int>(number(index_of("SOCKET_BUFFER"))),
            .direct_links = number(index_of("DIRECT_LINKS"))};
}

} // namespace weft::tcp

const weft_plugin weft_plugin_v1 =
    weft::kit::transport<weft::tcp::Device>({.name = "tcp",
                                             .version = PLUGIN_VERSION,
                                             .priority = 10,
                                             .flags = WEFT_PLUGIN_WATCHES_PEERS,
                                             .parameters = weft::tcp::parameters});
