/* usage: stranger QUEUE_PAIR
 *
 * Pesters a udcm queue pair on the first device with junk, and with messages that lack the secret.
 * Prints how many answers came back. */
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) require(condition, #condition)

enum { QUEUE_KEY = 0x57454654, MESSAGE = 56, KINDS = 6, DATAGRAMS = 1000, GID_INDEX = 1 };

static struct {
    uint8_t out[1024];
    uint8_t in[sizeof(struct ibv_grh) + MESSAGE];
} memory;

static void require(int holds, const char *what) {
    if (holds) { return; }
    perror(what);
    exit(1);
}

static struct ibv_qp *make_pair(struct ibv_pd *domain, struct ibv_cq *sent, struct ibv_cq *received) {
    struct ibv_qp_init_attr wanted = {
        .send_cq = sent, .recv_cq = received, .cap = {1, DATAGRAMS, 1, 1, 0}, .qp_type = IBV_QPT_UD};
    struct ibv_qp *pair = ibv_create_qp(domain, &wanted);
    REQUIRE(pair != NULL);
    struct ibv_qp_attr state = {.qp_state = IBV_QPS_INIT, .qkey = QUEUE_KEY, .port_num = 1};
    REQUIRE(!ibv_modify_qp(pair, &state, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
    state.qp_state = IBV_QPS_RTR;
    REQUIRE(!ibv_modify_qp(pair, &state, IBV_QP_STATE));
    state.qp_state = IBV_QPS_RTS;
    REQUIRE(!ibv_modify_qp(pair, &state, IBV_QP_STATE | IBV_QP_SQ_PSN));
    return pair;
}

/* Half are well formed. The rest are random, and a few are longer than the listener's buffers. */
static uint32_t compose(int number) {
    for (size_t i = 0; i < sizeof memory.out; ++i) { memory.out[i] = (uint8_t)random(); }
    if (number % 2 != 0) { return 1 + random() % (number % 100 == 1 ? sizeof memory.out : MESSAGE); }
    const uint8_t head[] = {1, 1 + number / 2 % KINDS, IBV_MTU_1024, 1, 17, 0, 0, 0};
    memcpy(memory.out, head, sizeof head);
    return MESSAGE;
}

static int await(struct ibv_cq *queue, int milliseconds) {
    struct ibv_wc completion;
    while (ibv_poll_cq(queue, 1, &completion) == 0) {
        if (milliseconds-- == 0) { return 0; }
        usleep(1000);
    }
    return completion.status == IBV_WC_SUCCESS;
}

int main(int argc, char **argv) {
    struct ibv_device **devices = ibv_get_device_list(NULL);
    REQUIRE(argc == 2 && devices != NULL && devices[0] != NULL);
    struct ibv_context *context = ibv_open_device(devices[0]);
    REQUIRE(context != NULL);
    struct ibv_pd *domain = ibv_alloc_pd(context);
    struct ibv_cq *sent = ibv_create_cq(context, 1, NULL, NULL, 0);
    struct ibv_cq *received = ibv_create_cq(context, DATAGRAMS, NULL, NULL, 0);
    REQUIRE(domain != NULL && sent != NULL && received != NULL);
    struct ibv_qp *pair = make_pair(domain, sent, received);
    struct ibv_ah_attr path = {.grh = {.sgid_index = GID_INDEX}, .is_global = 1, .port_num = 1};
    REQUIRE(!ibv_query_gid(context, 1, GID_INDEX, &path.grh.dgid));
    struct ibv_ah *handle = ibv_create_ah(domain, &path);
    struct ibv_mr *region = ibv_reg_mr(domain, &memory, sizeof memory, IBV_ACCESS_LOCAL_WRITE);
    REQUIRE(handle != NULL && region != NULL);

    for (int number = 0; number < DATAGRAMS; ++number) {
        struct ibv_sge room = {(uintptr_t)memory.in, sizeof memory.in, region->lkey};
        struct ibv_recv_wr receive = {.sg_list = &room, .num_sge = 1};
        struct ibv_recv_wr *unposted = NULL;
        REQUIRE(!ibv_post_recv(pair, &receive, &unposted));

        struct ibv_sge piece = {(uintptr_t)memory.out, compose(number), region->lkey};
        struct ibv_send_wr send = {.sg_list = &piece,
                                   .num_sge = 1,
                                   .opcode = IBV_WR_SEND,
                                   .send_flags = IBV_SEND_SIGNALED,
                                   .wr.ud = {handle, strtoul(argv[1], NULL, 10), QUEUE_KEY}};
        struct ibv_send_wr *unsent = NULL;
        REQUIRE(!ibv_post_send(pair, &send, &unsent) && await(sent, 10000));
        usleep(1000);
    }
    int answers = 0;
    while (await(received, 500)) { ++answers; }
    printf("%d answers\n", answers);
    return 0;
}
