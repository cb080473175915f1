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
    kit::text("DOMAINS", "", "The provider's adapters to use, best first; empty for its first"),
    kit::text("LIBRARY", "libfabric.so.1", "The library to load, by name or by path"),
    kit::integer("RECEIVE_DEPTH", "64", 4, 65536, "Receive buffers, shared by all peers"),
    kit::bytes("BULK_THRESHOLD", "64K", 1, int64_t{1} << 40,
               "The smallest message for which memory is registered instead of copied"),
    kit::integer("TIMEOUT", "30", 1, 86400,
                 "Seconds for which the provider may refuse a connected peer before it counts as dead"),
    kit::choice("WINDOWS", "tested", "tested,always,never",
                "When the provider's own operations carry windows; tested is on tcp, net and verbs"),
};

enum class Windows : uint8_t { tested, always, never };

struct Settings {
    explicit Settings(const weft_value *values)
        : provider(values[0].text), domains(values[1].text), library(values[2].text),
          receive_depth(values[3].number), bulk_threshold(values[4].number), timeout(values[5].number),
          windows(static_cast<Windows>(values[6].number)) {}

    std::string_view provider;
    std::string_view domains;
    const char *library;
    size_t receive_depth;
    size_t bulk_threshold;
    std::chrono::seconds timeout;
    Windows windows;
};

} // namespace weft::libfabric
