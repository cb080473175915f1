// The API of the job as a whole: errors, start and end, memory and counters.
#include "job.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "api/edge.hpp"
#include "messages/memory.hpp"

namespace weft {
namespace {

thread_local std::string last_message;
bool ever_initialized = false;

/// Waits up to a second for the launcher to empty a pipe. On an abort, Hydra drops what it has not
/// read.
void let_launcher_read(int fd) {
    struct stat file{};
    if (fstat(fd, &file) != 0 || !S_ISFIFO(file.st_mode)) { return; }
    for (int waited = 0, unread = 0; waited < 1000 && ioctl(fd, FIONREAD, &unread) == 0 && unread > 0;
         ++waited) {
        usleep(1000);
    }
}

} // namespace

weft_error record(const Error &error) noexcept {
    last_message = error.what();
    return error.code;
}

weft_error record_current_exception() noexcept {
    try {
        throw;
    } catch (const Error &error) { return record(error); } catch (const std::bad_alloc &) {
        last_message = "out of memory";
    } catch (const std::exception &error) { last_message = error.what(); }
    return WEFT_ERR_RESOURCE;
}

void require_job() {
    if (job != nullptr) { return; }
    throw Error(WEFT_ERR_STATE, "{}",
                ever_initialized ? "weft_finalize has been called, or weft_init has failed"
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

const char *weft_error_message() { return last_message.c_str(); }
const char *weft_version() { return WEFT_VERSION; }

weft_error weft_init(weft_threads threads) {
    return unlocked([&] {
        if (threads != WEFT_THREADS_SERIALIZED && threads != WEFT_THREADS_MULTIPLE) {
            throw Error(WEFT_ERR_ARGUMENT, "thread level {} is unknown", static_cast<int>(threads));
        }
        if (std::exchange(ever_initialized, true)) {
            throw Error(WEFT_ERR_STATE, "weft_init has been called before");
        }
        join_job(threads == WEFT_THREADS_MULTIPLE);
    });
}

weft_error weft_finalize() {
    return locked([] {
        require_job();
        leave_job();
    });
}

// It takes no lock, since a callback may call it and the process is about to end.
void weft_abort(int status, const char *message) {
    if (message != nullptr) { print_line(Services::log_prefix + message); }
    std::fflush(nullptr);
    if (job != nullptr) {
        let_launcher_read(STDOUT_FILENO);
        let_launcher_read(STDERR_FILENO);
        job->modex.abort(status, message != nullptr ? message : "weft_abort");
    }
    _exit(status);
}

int weft_program_index() { return job != nullptr ? static_cast<int>(job->modex.info().program) : 0; }
int weft_universe_size() { return job != nullptr ? static_cast<int>(job->modex.info().universe) : 0; }
uint64_t weft_host_id() { return job != nullptr ? job->card.host : 0; }

weft_error weft_alloc(uint64_t size, void **memory) {
    return locked([&] {
        require_job();
        void *&block = required(memory, "the place for the address");
        const auto page = static_cast<size_t>(getpagesize());
        size = std::max<uint64_t>(size, 1);
        if (posix_memalign(&block, size < page ? 64 : page, size) != 0) {
            throw Error(WEFT_ERR_RESOURCE, "cannot allocate {} bytes", size);
        }
        add_block(block, size, true);
    });
}

weft_error weft_free(void *memory) {
    return locked([&] {
        if (memory != nullptr) { remove_block(memory, true); }
        std::free(memory);
    });
}

weft_error weft_register(void *memory, uint64_t size) {
    return locked([&] {
        check_buffer(memory, 1, "the memory");
        add_block(memory, std::max<uint64_t>(size, 1), false);
    });
}

weft_error weft_deregister(void *memory) {
    return locked([&] { remove_block(memory, false); });
}

weft_error weft_traffic_to(weft_comm *comm, int rank, weft_traffic *traffic) {
    return locked([&] {
        check_rank(required(comm), "rank", rank, required(comm).target_count);
        required(traffic, "the place for the counters") = comm->target(rank).traffic();
    });
}
