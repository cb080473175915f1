// Hashes that agree between processes, and numbers that a stranger cannot predict.
#pragma once

#include <weft/plugin/plugin.h>

#include <cstdint>
#include <string_view>

namespace weft {

/// Derives one id from another, the same in every process.
constexpr uint64_t mix(uint64_t id, uint64_t salt) {
    uint64_t bits = (id ^ (id >> 29)) * 0xbf58476d1ce4e5b9U + salt;
    bits = (bits ^ (bits >> 32)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/// Identifies a text, the same in every process.
uint64_t fingerprint(std::string_view text);

void keyed_hash(weft_bytes key, weft_bytes message, uint8_t digest[16]);

void fill_random(void *buffer, size_t size);
uint64_t random_number();

} // namespace weft
