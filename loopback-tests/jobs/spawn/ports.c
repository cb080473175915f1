/* usage: ports serve CLIENTS | revoke | connect NAME | refused NAME...
 *
 * Jobs that were started apart, and meet through a port. A server prints its port's name first. */
#define _GNU_SOURCE
#include <unistd.h>

#include "check.h"

static int last_rank(void) { return weft_comm_size(weft_world()) - 1; }
static int is_last(void) { return weft_comm_rank(weft_world()) == last_rank(); }

static void open_port(char name[WEFT_MAX_PORT_NAME]) {
    OK(weft_port_open(name));
    CHECK(memchr(name, '\0', WEFT_MAX_PORT_NAME) != NULL);
    printf("%s\n", name);
}

static void meet(weft_comm *inter, int high) {
    weft_comm *merged = NULL;
    exercise(inter);
    OK(weft_intercomm_merge(inter, high, &merged));
    CHECK(weft_comm_rank(merged) == weft_comm_rank(inter) + high * weft_comm_remote_size(inter));
    exercise(merged);
    printf("met %d via %s\n", weft_comm_remote_size(inter), transport_to(inter, 0));
    OK(weft_comm_disconnect(merged));
    OK(weft_comm_disconnect(inter));
}

static void serve(int clients) {
    char name[WEFT_MAX_PORT_NAME];
    if (is_last()) { open_port(name); }
    for (int i = 0; i < clients; ++i) {
        weft_comm *inter = NULL;
        OK(weft_comm_accept(weft_world(), last_rank(), is_last() ? name : NULL, &inter));
        meet(inter, 0);
    }
    if (is_last()) { OK(weft_port_close(name)); }
}

/* Prints the name of a port that it has closed, and then serves one client at another. */
static void revoke_port(void) {
    char name[WEFT_MAX_PORT_NAME];
    weft_comm *inter = NULL;
    open_port(name);
    OK(weft_port_close(name));
    CHECK(weft_port_close(name) == WEFT_ERR_PORT);
    CHECK(weft_comm_accept(weft_world(), 0, name, &inter) == WEFT_ERR_PORT);
    serve(1);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    OK(weft_init(WEFT_THREADS_SERIALIZED));
    weft_comm *inter = NULL;
    if (strcmp(argv[1], "serve") == 0) {
        serve(atoi(argv[2]));
    } else if (strcmp(argv[1], "revoke") == 0) {
        revoke_port();
    } else if (strcmp(argv[1], "connect") == 0) {
        OK(weft_comm_connect(weft_world(), last_rank(), is_last() ? argv[2] : NULL, &inter));
        meet(inter, 1);
    } else {
        for (int i = 2; i < argc; ++i) {
            const weft_error error = weft_comm_connect(weft_world(), 0, argv[i], &inter);
            printf("error %d: %.200s\n", error, weft_error_message());
            CHECK(error != WEFT_SUCCESS && inter == NULL);
        }
    }
    exercise(weft_world());
    OK(weft_finalize());
    return 0;
}
