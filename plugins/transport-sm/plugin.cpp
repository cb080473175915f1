#include "device.hpp"

namespace {

using namespace weft;

constexpr int64_t longest = sm::max_message;

/// In the order of sm::Parameter.
constexpr weft_parameter parameters[] = {
    kit::bytes("EAGER_LIMIT", "512K", 1, int64_t{1} << 30, "Longer messages wait for their receive"),
    kit::bytes("MIN_FRAGMENT", "16K", 256, longest,
               "Longer messages are cut up, so that both ends copy at once"),
    kit::bytes("POOL_THRESHOLD", "256", 0, longest, "Longer pieces go through a pool, not the ring"),
    kit::integer("CHUNKS_PER_PEER", "8", 1, sm::Pool::chunk_count,
                 "Chunks of the pool that one receiver may hold"),
    kit::choice(
        "SINGLE_COPY", "measured", "crowded,always,never,measured",
        "When the kernel copies long messages: where it is faster, or when ranks outnumber CPUs"),
    kit::integer("SHORTAGE_TIMEOUT", "30", 1, 86400,
                 "Seconds for which a dial waits while the kernel passes none of this process's files"),
    kit::integer("LARGE_RINGS", "16", 0, INT32_MAX,
                 "So many of a rank's dials get rings of 36 KiB, and later ones 4 KiB"),
};

} // namespace

const weft_plugin weft_plugin_v1 = kit::transport<sm::Device>({.name = "sm",
                                                               .version = PLUGIN_VERSION,
                                                               .protocol = 2,
                                                               .priority = 90,
                                                               .flags = WEFT_PLUGIN_WATCHES_PEERS,
                                                               .parameters = parameters});
