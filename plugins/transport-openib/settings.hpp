// The plugin's parameters.
#pragma once

#include <array>
#include <chrono>
#include <string_view>
#include <weft/kit/plugin.hpp>

#include "address.hpp"

namespace weft::openib {

inline constexpr std::array parameters{
    kit::text("DEVICES", "",
              "Adapters or ports to use, best first (mlx5_0,mlx5_1:2), or after ^ to avoid"),
    kit::choice("CONNECT", "udcm", "udcm,rdmacm", "How connections are made; peers must agree"),
    kit::integer("GID_INDEX", "-1", -1, 255, "The port's GID to use, or -1 for the best"),
    kit::text("PKEY", "", "The partition, such as 0x8001; empty for the first with full membership"),
    kit::integer("SERVICE_LEVEL", "0", 0, 15, "The InfiniBand service level"),
    kit::integer("TRAFFIC_CLASS", "-1", -1, 255,
                 "The traffic class, on RoCE v2 DSCP times 4 plus ECN; -1 for the port's own"),
    kit::integer("SEND_DEPTH", "64", 8, 4096, "Sends and reads under way to one peer"),
    kit::integer("SEND_BUFFERS", "128", 16, 65536, "Send buffers, shared by all peers"),
    kit::integer("RECEIVE_DEPTH", "0", 0, 65536,
                 "Buffers in the shared receive queue: at least 32, or 0 to suit ulimit -l"),
    kit::bytes("BULK_THRESHOLD", "64K", 1, int64_t{1} << 40,
               "The smallest message for which memory is registered instead of copied"),
    kit::integer("ACK_TIMEOUT", "18", 1, 31, "A lost packet is sent again after 4.096 us times 2^this"),
    kit::integer("RETRY_COUNT", "6", 0, 7, "How often a lost packet is sent again"),
    kit::integer("CONNECT_TIMEOUT", "0", 0, 86400,
                 "Seconds to wait for a peer to answer a dial, or 0 for as long as it lives"),
    kit::integer("SILENCE_TIMEOUT", "30", 1, 60,
                 "Seconds after which a dial fails, if there is a sign that the network does not reach "
                 "the peer"),
    kit::bytes("CACHE_SIZE", "4G", 0, int64_t{1} << 50,
               "The most memory that stays registered between messages; 0 for none"),
    kit::choice("RELAXED_ORDERING", "auto", "auto,always,never",
                "Whether PCIe may reorder the writes of messages; auto is on AMD's processors"),
    kit::text("LIBRARY", "libibverbs.so.1", "The library to load, by name or by path"),
};

enum class RelaxedOrdering : uint8_t { automatic, always, never };

struct Settings {
    explicit Settings(const weft_value *values)
        : devices(values[0].text), manager(static_cast<Manager>(values[1].number)),
          gid_index(values[2].number), pkey(values[3].text), service_level(values[4].number),
          traffic_class(values[5].number), send_depth(values[6].number), send_buffers(values[7].number),
          receive_depth(values[8].number), bulk_threshold(values[9].number),
          ack_timeout(values[10].number), retry_count(values[11].number),
          connect_timeout(values[12].number), silence_timeout(values[13].number),
          cache_size(values[14].number),
          relaxed_ordering(static_cast<RelaxedOrdering>(values[15].number)), library(values[16].text) {
        if (receive_depth > 0 && receive_depth < 32) {
            throw std::invalid_argument(
                "WEFT_TRANSPORT_OPENIB_RECEIVE_DEPTH must be 0, or at least 32");
        }
    }

    std::string_view devices;
    Manager manager;
    int gid_index;
    std::string_view pkey;
    uint8_t service_level;
    int traffic_class;
    uint32_t send_depth;
    uint32_t send_buffers;
    uint32_t receive_depth;
    size_t bulk_threshold;
    uint8_t ack_timeout;
    uint8_t retry_count;
    std::chrono::seconds connect_timeout;
    std::chrono::seconds silence_timeout;
    size_t cache_size;
    RelaxedOrdering relaxed_ordering;
    const char *library;
};

} // namespace weft::openib
