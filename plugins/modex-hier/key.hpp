// What is derived from the job's key. The key itself never travels on a link.
#pragma once

#include <fmt/core.h>
#include <weft/plugin/plugin.h>

#include <array>

#include "frame.hpp"

namespace weft::hier {

/// Both names and both nonces, so that a recorded proof is of no use.
struct Greeting {
    uint32_t dialler = 0;
    uint32_t listener = 0;
    std::string dialler_nonce;
    std::string listener_nonce;
};

class Key {
public:
    Key(const weft_host &host, std::string secret) : host_(&host), secret_(std::move(secret)) {}

    /// 32 characters that a stranger cannot predict.
    static std::string random_word(const weft_host &host) {
        Digest bytes{};
        host.random(bytes.data(), sizeof bytes);
        return spell(bytes);
    }

    /// A word that those who have the key agree on, and that tells others nothing of it.
    [[nodiscard]] std::string derive(std::string_view purpose) const {
        Digest digest{};
        host_->hash({secret_.data(), secret_.size()}, {purpose.data(), purpose.size()},
                    reinterpret_cast<uint8_t *>(digest.data()));
        return spell(digest);
    }

    [[nodiscard]] std::string proof(Type step, const Greeting &greeting) const {
        return derive(encode(static_cast<uint32_t>(step), greeting.dialler, greeting.listener,
                             greeting.dialler_nonce, greeting.listener_nonce));
    }

    /// Compares hashes of the two, so that the time taken does not show where they differ.
    [[nodiscard]] bool proves(Type step, const Greeting &greeting, std::string_view given) const {
        return derive(given) == derive(proof(step, greeting));
    }

private:
    using Digest = std::array<uint64_t, 2>;

    static std::string spell(const Digest &bytes) {
        return fmt::format("{:016x}{:016x}", be64toh(bytes[0]), be64toh(bytes[1]));
    }

    const weft_host *host_;
    std::string secret_;
};

} // namespace weft::hier
