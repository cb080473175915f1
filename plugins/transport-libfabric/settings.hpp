// The plugin's parameters.
#pragma once

#include <array>
#include <chrono>
#include <string_view>
#include <weft/kit/plugin.hpp>

namespace weft::libfabric {

inline constexpr std::array parameters{
    kit::text("PROVIDER", "",
              "Providers to try, as fi_info names them; empty for libfabric's first choice"),
    kit::text("DOMAINS", "", "The provider's adapters to use, best first; empty for one that is near"),
    kit::text("LIBRARY", "libfabric.so.1", "The library to load, by name or by path"),
    kit::integer("RECEIVE_DEPTH", "0", 0, 65536,
                 "Receive buffers, shared by all peers: at least 4, or 0 to suit the provider"),
    kit::bytes("BULK_THRESHOLD", "64K", 1, int64_t{1} << 40,
               "The smallest message for which memory is registered instead of copied"),
    kit::integer("TIMEOUT", "30", 1, 86400,
                 "Seconds for which the provider may refuse a connected peer before it counts as dead"),
    kit::choice("WINDOWS", "tested", "tested,always,never",
                "When the provider's own operations carry windows; tested is on tcp, net and verbs"),
    kit::bytes("CACHE_SIZE", "4G", 0, int64_t{1} << 50,
               "The most memory that stays registered between messages; 0 for none"),
    kit::choice(
        "INJECT", "tested", "tested,always,never",
        "When a small send returns without an acknowledgement; tested is on shm, tcp, net and verbs"),
};

/// Where a shortcut is taken that not every provider can bear.
enum class Where : uint8_t { tested, always, never };

constexpr bool applies(Where where, bool tested) {
    return where == Where::always || (where == Where::tested && tested);
}

struct Settings {
    explicit Settings(const weft_value *values)
        : provider(values[0].text), domains(values[1].text), library(values[2].text),
          receive_depth(values[3].number), bulk_threshold(values[4].number), timeout(values[5].number),
          windows(static_cast<Where>(values[6].number)), cache_size(values[7].number),
          inject(static_cast<Where>(values[8].number)) {
        if (receive_depth > 0 && receive_depth < 4) {
            throw std::invalid_argument(
                "WEFT_TRANSPORT_LIBFABRIC_RECEIVE_DEPTH must be 0, or at least 4");
        }
    }

    std::string_view provider;
    std::string_view domains;
    const char *library;
    size_t receive_depth;
    size_t bulk_threshold;
    std::chrono::seconds timeout;
    Where windows;
    size_t cache_size;
    Where inject;
};

} // namespace weft::libfabric
