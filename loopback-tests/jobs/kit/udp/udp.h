/* A transport over UDP with its own retransmission, as a vendor might write one. It conforms, unless
 * $VARIANT names one of the bugs that `has` guards. */
#ifndef UDP_H
#define UDP_H

#include <netinet/in.h>
#include <stdbool.h>
#include <weft/kit/handshake.h>

enum { MAX_SEND = 4096, WINDOW = 32 };

typedef enum packet_kind { GREETING, WELCOME, RESET, ACK, MESSAGE, PIECE, LAST_PIECE } packet_kind;

typedef struct packet {
    uint64_t session; /* The dialler's name for the link. */
    uint32_t kind;
    uint32_t size;   /* Of `bytes`. */
    uint32_t number; /* In an ACK, that of the next packet wanted. */
    uint32_t token;
    uint64_t offset;
    char bytes[MAX_SEND];
} packet;

typedef enum link_state { AWAIT_CHALLENGE, AWAIT_WELCOME, AWAIT_ANSWER, CONNECTED, ENDED } link_state;

struct weft_link {
    weft_link *next;
    weft_peer *peer; /* NULL until the host knows of it. */
    weft_name name;
    struct sockaddr_in address;
    uint64_t session;
    link_state state;
    weft_greeting greeting; /* The last that this end sent. */

    int64_t resend_at; /* In milliseconds, or 0. */
    int retries;
    int64_t heard_at;
    int64_t leaving_since;

    uint32_t acknowledged; /* The packets from here to `sent` are in `window`. */
    uint32_t sent;
    uint32_t received;
    bool owes_ack;
    bool held;
    weft_transfer putting; /* What is left of the `put` that is being cut into pieces. */
    int64_t last_token;    /* Of the latest `put` that landed, or -1. */
    struct {
        packet packet;
        bool completes;
        void *context;
    } window[WINDOW];
};

struct weft_device {
    const weft_transport_host *host;
    weft_link *links;
    int links_made;
    int socket;
    int timer;
    int epoll;
    struct sockaddr_in address;
};

bool has(const char *bug);
int64_t now_ms(void);

/* A packet that the kernel refuses is lost like any other. */
void emit(weft_device *device, const struct sockaddr_in *to, const packet *what);

/* links.c */
weft_link *add_link(weft_device *device, const struct sockaddr_in *address, uint64_t session,
                    link_state state);
void free_link(weft_device *device, weft_link *link);
void end_link(weft_device *device, weft_link *link, const char *reason);
void greet(weft_device *device, weft_link *link);
void signal_peer(weft_device *device, const struct sockaddr_in *to, uint64_t session, packet_kind kind);
void on_packet(weft_device *device, const struct sockaddr_in *from, const packet *heard);

/* stream.c */
weft_result udp_send(weft_device *device, weft_link *link, const void *header, size_t header_size,
                     const void *payload, size_t payload_size, uint32_t flags);
weft_result udp_put(weft_device *device, weft_link *link, const weft_transfer *transfer);
void on_data(weft_device *device, weft_link *link, const packet *heard);
void on_ack(weft_device *device, weft_link *link, uint32_t wanted);
void fail_transfers(weft_device *device, weft_link *link);

/* Sends what is due: pieces, an acknowledgement, packets again. True if anything happened. */
bool tend(weft_device *device, weft_link *link, int64_t now);

#endif
