/* A handshake that a transport may use, in C or C++. It does no I/O.
 *
 *   dialler                           listener
 *   weft_greet_hello      -- HELLO -->
 *                         <-- CHALLENGE or MISDIALLED --   weft_greet_challenge
 *   weft_greet_answer     -- ANSWER -->                    weft_greet_verify
 *
 * Each end proves that it knows the listener's secret, over both names and both nonces, so a recorded
 * greeting is of no use. Each end keeps the greeting that it last sent. */
#ifndef WEFT_KIT_HANDSHAKE_H
#define WEFT_KIT_HANDSHAKE_H

#include <string.h>
#include <weft/plugin/transport.h>

#define WEFT_GREETING_MAGIC 0x54464557U /* "WEFT", which also tells the byte order. */
#define WEFT_GREETING_VERSION 1U

enum { WEFT_HELLO = 1, WEFT_CHALLENGE = 2, WEFT_ANSWER = 3, WEFT_MISDIALLED = 4 };

typedef struct weft_greeting {
    uint32_t magic;
    uint16_t version;
    uint16_t step;
    weft_name dialler;
    weft_name listener; /* In MISDIALLED: who really listens there. */
    uint8_t dialler_nonce[16];
    uint8_t listener_nonce[16];
    uint8_t proof[16];
} weft_greeting;

static inline int weft_same_name(weft_name a, weft_name b) {
    return a.job == b.job && a.rank == b.rank;
}

/* The order that settles simultaneous dials. */
static inline int weft_name_before(weft_name a, weft_name b) {
    return a.job != b.job ? a.job < b.job : a.rank < b.rank;
}

static inline int weft_greeting_is(const weft_greeting *greeting, unsigned step) {
    return greeting->magic == WEFT_GREETING_MAGIC && greeting->version == WEFT_GREETING_VERSION &&
           greeting->step == step;
}

static inline void weft_greeting_sign(const weft_transport_host *host, const weft_peer *listener,
                                      weft_greeting *greeting, uint16_t step) {
    const weft_bytes covered = {greeting, offsetof(weft_greeting, proof)};
    greeting->step = step;
    host->sign(host, listener, covered, greeting->proof);
}

/* Takes the same time wherever the two differ. */
static inline int weft_greetings_equal(const weft_greeting *a, const weft_greeting *b) {
    unsigned difference = 0;
    for (size_t i = 0; i < sizeof *a; ++i) {
        difference |= (unsigned)(((const uint8_t *)a)[i] ^ ((const uint8_t *)b)[i]);
    }
    return difference == 0;
}

static inline void weft_greet_hello(const weft_transport_host *host, weft_name listener,
                                    weft_greeting *hello) {
    memset(hello, 0, sizeof *hello);
    hello->magic = WEFT_GREETING_MAGIC;
    hello->version = WEFT_GREETING_VERSION;
    hello->step = WEFT_HELLO;
    hello->dialler = host->self;
    hello->listener = listener;
    host->base->random(hello->dialler_nonce, sizeof hello->dialler_nonce);
}

/* Turns a received HELLO into its reply. WEFT_OK: send it and await the answer. WEFT_DECLINED: it was
 * meant for another process; send it and hang up. WEFT_FAILED: junk; hang up. */
static inline weft_result weft_greet_challenge(const weft_transport_host *host,
                                               weft_greeting *greeting) {
    if (!weft_greeting_is(greeting, WEFT_HELLO)) { return WEFT_FAILED; }
    if (!weft_same_name(greeting->listener, host->self)) {
        greeting->step = WEFT_MISDIALLED;
        greeting->listener = host->self;
        return WEFT_DECLINED;
    }
    host->base->random(greeting->listener_nonce, sizeof greeting->listener_nonce);
    weft_greeting_sign(host, NULL, greeting, WEFT_CHALLENGE);
    return WEFT_OK;
}

/* Checks the reply to `hello`. WEFT_OK: `hello` has become the answer; send it, and the link is up.
 * WEFT_DECLINED: `reply->listener` listens there instead. WEFT_FAILED: junk, or a wrong secret. */
static inline weft_result weft_greet_answer(const weft_transport_host *host, const weft_peer *listener,
                                            weft_greeting *hello, const weft_greeting *reply) {
    weft_greeting expected = *hello;
    if (weft_greeting_is(reply, WEFT_MISDIALLED)) { return WEFT_DECLINED; }
    memcpy(expected.listener_nonce, reply->listener_nonce, sizeof expected.listener_nonce);
    weft_greeting_sign(host, listener, &expected, WEFT_CHALLENGE);
    if (!weft_greetings_equal(&expected, reply)) { return WEFT_FAILED; }
    *hello = expected;
    weft_greeting_sign(host, listener, hello, WEFT_ANSWER);
    return WEFT_OK;
}

/* Nonzero if `answer` proves that the dialler is `challenge->dialler`. */
static inline int weft_greet_verify(const weft_transport_host *host, const weft_greeting *challenge,
                                    const weft_greeting *answer) {
    weft_greeting expected = *challenge;
    weft_greeting_sign(host, NULL, &expected, WEFT_ANSWER);
    return weft_greetings_equal(&expected, answer);
}

#endif
