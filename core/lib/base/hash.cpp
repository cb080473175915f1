#include "base/hash.hpp"

#include <sodium/crypto_generichash.h>
#include <sodium/randombytes.h>

#include <array>
#include <cstring>
#include <span>

namespace weft {
namespace {

void blake2b(std::span<uint8_t> digest, weft_bytes message, std::span<const uint8_t> key = {}) {
    crypto_generichash(digest.data(), digest.size(), static_cast<const uint8_t *>(message.data),
                       message.size, key.data(), key.size());
}

} // namespace

void fill_random(void *buffer, size_t size) { randombytes_buf(buffer, size); }

void keyed_hash(weft_bytes key, weft_bytes message, uint8_t digest[16]) {
    std::array<uint8_t, crypto_generichash_KEYBYTES> fitted{};
    blake2b(fitted, key);
    blake2b({digest, 16}, message, fitted);
}

uint64_t fingerprint(std::string_view text) {
    std::array<uint8_t, 16> digest{};
    blake2b(digest, {text.data(), text.size()});
    uint64_t number = 0;
    std::memcpy(&number, digest.data(), sizeof number);
    return number;
}

uint64_t random_number() {
    uint64_t number = 0;
    fill_random(&number, sizeof number);
    return number;
}

} // namespace weft
