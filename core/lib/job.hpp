// This process's place in its job, from weft_init to weft_finalize.
#pragma once

#include <memory>
#include <vector>

#include "machine.hpp"
#include "modex.hpp"
#include "peers/device.hpp"
#include "plugins/catalog.hpp"
#include "settings.hpp"

struct weft_comm;

namespace weft {

struct Job {
    Settings settings;
    Catalog catalog;
    Modex modex;
    Card card;
    Census census;
    std::vector<std::unique_ptr<Device>> devices;

    weft_comm *world = nullptr;
    weft_comm *self = nullptr;
    weft_comm *parent = nullptr;
    bool leaving = false; ///< It has said goodbye.

    Job();

    /// Counts a process towards this machine's crowding.
    void count(weft_name name, uint64_t machine, std::string_view cpus);

    /// Has the devices listen to the network, as they must before the job meets another.
    void expose();

    /// Progresses the modex's fence or spawn to its end, or until `give_up` holds.
    void await_modex(const char *activity, bool (*give_up)() = nullptr);
};

/// Null outside the job. It is not freed at exit, when other threads may still be inside Weft.
inline Job *job = nullptr;

void join_job(bool threaded);
void leave_job();

/// "rank 3 on node2", with its job if that is another. `host` may be empty.
std::string describe(weft_name name, std::string_view host);

} // namespace weft
