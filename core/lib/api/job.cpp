// The API of the job as a whole: errors, start and end, and memory.
#include <unistd.h>

#include <cstdlib>

#include "api/edge.hpp"

namespace weft {

Job &require_job() {
    if (process->in_job) { return job(); }
    throw Error(WEFT_ERR_STATE, "{}",
                process->ever_joined ? "weft_finalize has been called, or weft_init has failed"
                                     : "weft_init has not been called");
}

void reject_null(const char *what) {
    if (std::string_view(what) == "the communicator") { require_job(); }
    throw Error(WEFT_ERR_ARGUMENT, "{} is NULL", what);
}

void reject_rank(const Comm &comm, const char *role, int rank, int count) {
    throw Error(WEFT_ERR_ARGUMENT, "{} {} is not in {}, whose ranks are 0 to {}", role, rank, comm.name,
                count - 1);
}

void reject_tag(int tag) { throw Error(WEFT_ERR_ARGUMENT, "tag {} is negative", tag); }

} // namespace weft

using namespace weft;

const char *weft_error_message() { return latest_error_message(); }
const char *weft_version() { return WEFT_VERSION; }

weft_error weft_init(weft_threads threads) {
    return unlocked([&] {
        if (threads != WEFT_THREADS_SERIALIZED && threads != WEFT_THREADS_MULTIPLE) {
            throw Error(WEFT_ERR_ARGUMENT, "thread level {} is unknown", static_cast<int>(threads));
        }
        process->join(threads == WEFT_THREADS_MULTIPLE);
    });
}

weft_error weft_finalize() {
    return unlocked([] {
        require_job();
        process->leave();
    });
}

void weft_abort(int status, const char *message) { process->abort(status, message); }

int weft_program_index() { return process->in_job ? static_cast<int>(job().modex.info().program) : 0; }
int weft_universe_size() { return process->in_job ? static_cast<int>(job().modex.info().universe) : 0; }
uint64_t weft_host_id() { return process->in_job ? job().network.card.host : 0; }

weft_error weft_alloc(uint64_t size, void **memory) {
    return locked([&] {
        require_job();
        void *&block = required(memory, "the place for the address");
        const auto page = static_cast<size_t>(getpagesize());
        size = std::max<uint64_t>(size, 1);
        if (posix_memalign(&block, size < page ? 64 : page, size) != 0) {
            throw Error(WEFT_ERR_RESOURCE, "cannot allocate {} bytes", size);
        }
        process->blocks.add(block, size, true);
    });
}

weft_error weft_free(void *memory) {
    return locked([&] {
        if (memory != nullptr) { process->blocks.remove(memory, true); }
        std::free(memory);
    });
}

weft_error weft_register(void *memory, uint64_t size) {
    return locked([&] {
        check_buffer(memory, 1, "the memory");
        process->blocks.add(memory, std::max<uint64_t>(size, 1), false);
    });
}

weft_error weft_deregister(void *memory) {
    return locked([&] { process->blocks.remove(memory, false); });
}
