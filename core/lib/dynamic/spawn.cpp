#include "dynamic/spawn.hpp"

#include <filesystem>
#include <list>

namespace weft {

Spawner::Spawner(Network &network, Ports &ports) : network_(network), ports_(ports) {
    network.control.handlers["spawn-failed"] = [this](Control::Order order) {
        if (order.field("port") == port_) {
            failure_ = Error(WEFT_ERR_SPAWN, "{}", order.field("text"));
        }
    };
}

void Spawner::ask_launcher(std::span<const weft_program> programs) {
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
    network_.modex.start_spawn(
        {sizeof(weft_spawn_request), table.data(), static_cast<uint32_t>(table.size()), port_.c_str()});
    network_.await_modex("spawn");
    network_.modex.check(WEFT_ERR_SPAWN);
}

std::string Spawner::await_children(const std::string &ours) {
    const std::chrono::seconds limit(network_.settings["SPAWN_TIMEOUT"].number);
    const Activity activity{.name = "spawn", .spins = false, .deadline = Clock::now() + limit};
    return ports_.accept(port_, ours, activity, [&]() -> std::optional<Error> {
        if (failure_ || Clock::now() < activity.deadline) { return failure_; }
        return Error(WEFT_ERR_SPAWN,
                     "the spawned processes did not call weft_init within {} s (WEFT_SPAWN_TIMEOUT)",
                     limit.count());
    });
}

std::string Spawner::spawn(std::span<const weft_program> programs, const std::string &ours) {
    // The launcher's answers do not say which spawn they are for, so threads take turns.
    wait(network_.engine, {.name = "spawn"}, [&] { return port_.empty(); });
    failure_.reset();
    port_ = ports_.open();
    try {
        ask_launcher(programs);
        std::string theirs = await_children(ours);
        ports_.close(std::exchange(port_, {}));
        return theirs;
    } catch (const std::exception &failure) {
        network_.control.say("spawn-abandoned port=" + port_);
        ports_.close(std::exchange(port_, {}));
        const auto *error = dynamic_cast<const Error *>(&failure);
        throw Error(error != nullptr && error->code == WEFT_ERR_ARGUMENT ? error->code : WEFT_ERR_SPAWN,
                    "cannot spawn: {}", failure.what());
    }
}

} // namespace weft
