// A host for the kit's handshake, with a secret and repeatable "random" bytes.
#pragma once

#include <sodium/crypto_generichash.h>
#include <weft/kit/handshake.h>

#include <array>

struct Signer : weft_transport_host {
    weft_host services{};
    std::array<uint8_t, 16> secret{}; // The listener's, as far as this end knows.

    Signer(weft_name name, uint8_t key) : weft_transport_host{} {
        secret.fill(key);
        self = name;
        base = &services;
        services.random = [](void *buffer, size_t size) {
            static uint8_t counter = 0;
            memset(buffer, ++counter, size);
        };
        sign = [](const weft_transport_host *host, const weft_peer *, weft_bytes message,
                  uint8_t *proof) {
            const auto &key = static_cast<const Signer *>(host)->secret;
            crypto_generichash(proof, 16, static_cast<const uint8_t *>(message.data), message.size,
                               key.data(), key.size());
        };
    }
};
