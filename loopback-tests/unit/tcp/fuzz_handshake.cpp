// The input is laid over one of the three greetings on its way. The handshake must succeed exactly
// when that changed nothing which either end relies on.
#include <algorithm>

#include "signer.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) { return 0; }
    bool changed = false;
    const auto tampered = [&](weft_greeting greeting, int step) {
        for (size_t i = 0; data[0] % 3 + 1 == step && i < std::min(size - 1, sizeof greeting); ++i) {
            reinterpret_cast<uint8_t *>(&greeting)[i] ^= data[i + 1];
            // The listener fills in the end of a HELLO.
            const bool matters = step != WEFT_HELLO || i < offsetof(weft_greeting, listener_nonce);
            changed = changed || (matters && data[i + 1] != 0);
        }
        return greeting;
    };

    const Signer dialler({1, 2}, 42);
    const Signer listener({1, 3}, 42);
    weft_greeting hello;
    weft_greet_hello(&dialler, listener.self, &hello);
    weft_greeting challenge = tampered(hello, WEFT_HELLO);
    bool connected = false;
    if (weft_greet_challenge(&listener, &challenge) == WEFT_OK) {
        const weft_greeting reply = tampered(challenge, WEFT_CHALLENGE);
        if (weft_greet_answer(&dialler, nullptr, &hello, &reply) == WEFT_OK) {
            const weft_greeting answer = tampered(hello, WEFT_ANSWER);
            connected = weft_greet_verify(&listener, &challenge, &answer) != 0;
        }
    }
    if (connected == changed) { __builtin_trap(); }
    return 0;
}
