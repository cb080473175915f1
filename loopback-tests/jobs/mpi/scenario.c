/* usage: scenarios NAME...   Runs the scenarios or suites of these names, and prints each that passed.
 */
#include "scenario.h"

#include <stdio.h>

char *program;

static struct {
    const char *suite, *name;
    void (*run)(void);
} scenarios[512];
static int scenario_count;

void add_scenario(const char *suite, const char *name, void (*run)(void)) {
    scenarios[scenario_count].suite = suite;
    scenarios[scenario_count].name = name;
    scenarios[scenario_count++].run = run;
}

int main(int argc, char **argv) {
    const int wanted = strcmp(argv[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED;
    int provided = 0, level = 0, initialized = 1, finalized = 0;
    MPI_Initialized(&initialized);
    CHECK(!initialized);
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    CHECK(provided >= wanted);
    MPI_Query_thread(&level);
    CHECK(level == provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
    program = argv[0];

    for (int word = 1; word < argc; ++word) {
        int ran = 0;
        for (int i = 0; i < scenario_count; ++i) {
            if (strcmp(argv[word], scenarios[i].suite) != 0 &&
                strcmp(argv[word], scenarios[i].name) != 0) {
                continue;
            }
            scenarios[i].run();
            MPI_Barrier(WORLD);
            if (rank == 0) { printf("passed %s\n", scenarios[i].name); }
            ++ran;
        }
        CHECK(ran > 0);
    }
    MPI_Finalize();
    MPI_Finalized(&finalized);
    CHECK(finalized);
    return 0;
}
