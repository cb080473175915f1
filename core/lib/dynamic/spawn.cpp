// Spawning: the launcher starts the children, and they connect to a port that only they are told of.
#include <filesystem>
#include <list>

#include "diagnosis/control.hpp"
#include "dynamic/join.hpp"
#include "job.hpp"

namespace weft {
namespace {

std::string spawn_port; ///< Of the spawn under way.
std::optional<Error> spawn_failure;

void ask_launcher(std::span<const weft_program> programs, const std::string &port) {
    std::error_code unknown;
    const std::string here = std::filesystem::current_path(unknown);
    std::list<weft_spawn_program> entries;
    std::vector<const weft_spawn_program *> table;
    for (const weft_program &program : programs) {
        if (program.argv == nullptr || program.argv[0] == nullptr || program.ranks < 1) {
            throw Error(WEFT_ERR_ARGUMENT, "program {} needs a name and at least 1 rank", table.size());
        }
        const char *directory = program.directory != nullptr ? program.directory : here.c_str();
        entries.push_back({sizeof(weft_spawn_program), program.argv,
                           static_cast<uint32_t>(program.ranks), program.hosts,
                           *directory != '\0' ? directory : nullptr});
        table.push_back(&entries.back());
    }
    job->modex.start_spawn(
        {sizeof(weft_spawn_request), table.data(), static_cast<uint32_t>(table.size()), port.c_str()});
    job->await_modex("spawn");
    job->modex.check(WEFT_ERR_SPAWN);
}

std::string await_children(const std::string &port, const std::string &ours) {
    const std::chrono::seconds limit(job->settings["SPAWN_TIMEOUT"].number);
    const Activity activity{.name = "spawn", .patient = false, .deadline = Clock::now() + limit};
    return accept_at(port, ours, activity, [&]() -> std::optional<Error> {
        if (spawn_failure || Clock::now() < activity.deadline) { return spawn_failure; }
        return Error(WEFT_ERR_SPAWN,
                     "the spawned processes did not call weft_init within {} s (WEFT_SPAWN_TIMEOUT)",
                     limit.count());
    });
}

} // namespace

std::string spawn_children(std::span<const weft_program> programs, const std::string &ours) {
    // The launcher's answers do not say which spawn they are for, so threads take turns.
    wait({.name = "spawn"}, [] { return spawn_port.empty(); });
    spawn_failure.reset();
    spawn_port = open_port();
    try {
        ask_launcher(programs, spawn_port);
        std::string theirs = await_children(spawn_port, ours);
        close_port(std::exchange(spawn_port, {}));
        return theirs;
    } catch (const std::exception &failure) {
        control::say("spawn-abandoned port=" + spawn_port);
        close_port(std::exchange(spawn_port, {}));
        const auto *error = dynamic_cast<const Error *>(&failure);
        throw Error(error != nullptr && error->code == WEFT_ERR_ARGUMENT ? error->code : WEFT_ERR_SPAWN,
                    "cannot spawn: {}", failure.what());
    }
}

Comm &join_parent(const char *port) {
    Comm &parent = join_groups(*job->world, 0, "connect",
                               [&](const std::string &ours) { return connect_to(port, ours); });
    parent.name = "parent";
    return parent;
}

void on_spawn_failed(std::string_view port, std::string_view cause) {
    if (port == spawn_port) { spawn_failure = Error(WEFT_ERR_SPAWN, "{}", cause); }
}

} // namespace weft
