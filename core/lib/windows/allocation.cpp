#include "windows/allocation.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <weft/kit/shortage.hpp>

#include "coll/exchange.hpp"
#include "coll/sharing.hpp"
#include "windows/windows.hpp"

namespace weft {
namespace {

uint64_t whole_pages(uint64_t size) {
    const auto page = static_cast<uint64_t>(getpagesize());
    return (size + page - 1) / page * page;
}

/// No page is touched, so each will lie near whoever uses it first.
kit::Mapping map_lazily(uint64_t size, int flags, int file) {
    void *base = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0);
    kit::check(base == MAP_FAILED ? -1 : 0, "cannot map memory");
    return {static_cast<std::byte *>(base), kit::Unmap{size}};
}

kit::Fd make_segment(uint64_t size) {
    if (!kit::file_size_allowed(size)) {
        throw std::system_error(EFBIG, std::generic_category(), "shared memory counts under ulimit -f");
    }
    kit::Fd file(kit::check(memfd_create("weft-window", MFD_CLOEXEC), "cannot make shared memory"));
    kit::check(ftruncate(file.get(), static_cast<off_t>(size)), "cannot size shared memory");
    return file;
}

/// Empty, with a `problem`, if it could not be mapped here.
kit::Mapping map_segment(Collectives &collectives, Comm &host, uint64_t size, std::string &problem) {
    kit::Fd file;
    try {
        if (host.rank == 0) { file = make_segment(size); }
    } catch (const std::system_error &error) { problem = error.what(); }
    share_file(collectives, host, file);
    if (!file && problem.empty()) { problem = "shared memory did not arrive; see ulimit -n"; }
    try {
        if (file) { return map_lazily(size, MAP_SHARED, file.get()); }
    } catch (const std::system_error &error) { problem = error.what(); }
    return {};
}

} // namespace

void allocate_privately(Window &window) {
    Member &own = window.members[window.comm.rank];
    try {
        window.memory = map_lazily(std::max<uint64_t>(own.size, 1), MAP_PRIVATE | MAP_ANONYMOUS, -1);
    } catch (const std::system_error &error) {
        throw Error(WEFT_ERR_RESOURCE, "{} cannot allocate a window of {} bytes: {}",
                    window.windows.messenger.network.describe_self(), own.size, error.code().message());
    }
    own.base = reinterpret_cast<uintptr_t>(window.memory.get());
}

std::optional<std::string> allocate_together(Window &window, const std::vector<int> &ranks,
                                             bool contiguous) {
    // The members' guards come first, and then their memory.
    std::vector<uint64_t> offsets;
    uint64_t end = whole_pages(ranks.size() * sizeof(Guards));
    for (const int rank : ranks) {
        offsets.push_back(end);
        end += contiguous ? window.members[rank].size : whole_pages(window.members[rank].size);
    }

    Collectives &collectives = window.windows.collectives;
    Comm &comm = window.comm;
    const std::shared_ptr<Group> group = comm.local->subset(ranks);
    Comm &host = comm.registry.make(comm.next_child_id(*group, 0), group);
    const CommReference kept(host);
    comm.registry.release(host);

    std::string problem;
    window.memory.reset(); // Both at once might not fit under ulimit -v.
    kit::Mapping segment = map_segment(collectives, host, end, problem);
    auto *guards = reinterpret_cast<Guards *>(segment.get());
    if (segment) { new (guards + host.rank) Guards; }
    for (const std::string &theirs : exchange(collectives, host, "window", problem)) {
        if (!theirs.empty()) { return theirs; }
    }

    for (size_t i = 0; i < ranks.size(); ++i) {
        window.members[ranks[i]].base = reinterpret_cast<uintptr_t>(segment.get()) + offsets[i];
        window.members[ranks[i]].guards = guards + i;
    }
    window.memory = std::move(segment);
    return std::nullopt;
}

} // namespace weft
