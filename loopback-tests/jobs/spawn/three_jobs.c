/* usage: three_jobs [HOST_OF_B HOST_OF_C]
 *
 * Process a spawns b and then c, and the three become one communicator. So b and c learn of each other
 * only through a. Each prints the transport that it uses to each of the others, as "b to c: sm". */
#include "check.h"

static weft_comm *merge(weft_comm *inter, int high) {
    weft_comm *merged = NULL;
    OK(weft_intercomm_merge(inter, high, &merged));
    return merged;
}

int main(int argc, char **argv) {
    OK(weft_init(WEFT_THREADS_SERIALIZED));
    const int me = weft_parent() == NULL ? 'a' : argv[1][0];
    weft_comm *ab_inter = me == 'b' ? weft_parent() : NULL;
    weft_comm *ac_inter = me == 'c' ? weft_parent() : NULL;
    if (me == 'a') {
        ab_inter =
            spawn(weft_self(), (const char *[]){argv[0], "b", NULL}, 1, argc > 2 ? argv[1] : NULL);
        ac_inter =
            spawn(weft_self(), (const char *[]){argv[0], "c", NULL}, 1, argc > 2 ? argv[2] : NULL);
    }
    weft_comm *ab = ab_inter != NULL ? merge(ab_inter, me != 'a') : NULL;
    weft_comm *ac = ac_inter != NULL ? merge(ac_inter, me != 'a') : NULL;

    weft_comm *ab_c = NULL;
    OK(weft_intercomm_create(me == 'c' ? weft_world() : ab, 0, ac, me == 'a' ? 1 : 0, 201, &ab_c));
    weft_comm *abc = merge(ab_c, me == 'c');
    CHECK(weft_comm_size(abc) == 3 && weft_comm_rank(abc) == me - 'a');
    exercise(abc);
    exercise(ab_c);
    for (int peer = 'a'; peer <= 'c'; ++peer) {
        if (peer != me) { printf("%c to %c: %s\n", me, peer, transport_to(abc, peer - 'a')); }
    }

    weft_comm *const all[] = {abc, ab_c, ab, ac, ab_inter, ac_inter};
    for (size_t i = 0; i < 6; ++i) {
        if (all[i] != NULL) { OK(weft_comm_disconnect(all[i])); }
    }
    OK(weft_finalize());
    return 0;
}
