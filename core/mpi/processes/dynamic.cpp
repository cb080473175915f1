// Spawn, ports and service names.
#include "base/arguments.hpp"
#include "communicators/comm.hpp"
#include "names.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <sys/socket.h>
#include <system_error>
#include <unistd.h>

namespace weft::mpi {
namespace {

static_assert(WEFT_MAX_PORT_NAME <= MPI_MAX_PORT_NAME);

/// Looks for a bare command in the folders of the "path" hint, then in the current one. The launcher
/// searches PATH. Links stay as they are: Python finds its virtual environment by the name it ran
/// under.
std::string locate_command(const std::string &command, const char *path) {
    namespace fs = std::filesystem;
    if (command.find('/') != std::string::npos) { return command; }
    // NOLINTNEXTLINE(bugprone-unused-local-non-trivial-variable): getline reads it
    std::istringstream folders(path ? std::string(path) + "::" : ":"); // Empty is the current folder.
    for (std::string folder; std::getline(folders, folder, ':');) {
        std::error_code absent;
        const fs::path file = fs::absolute(fs::path(folder) / command, absent);
        if (fs::is_regular_file(file, absent) && access(file.c_str(), X_OK) == 0) { return file; }
    }
    return command;
}

/// As weft_program takes them.
std::string hosts_in(const Hints &hints) {
    for (const char *key : {"host", "hosts", "add-host"}) {
        if (const char *list = hints.get(key)) { return list; }
    }
    for (const char *key : {"hostfile", "add-hostfile"}) {
        std::error_code no_folder;
        if (const char *file = hints.get(key)) { return std::filesystem::absolute(file, no_folder); }
    }
    return {};
}

struct Command {
    Hints hints;
    std::string file, hosts;
    std::vector<const char *> argv;
};

void Comm_spawn_multiple(int count, const char *const *files, char **const *argvs, const int *ranks,
                         const MPI_Info *infos, int root, MPI_Comm handle, Out<MPI_Comm> children,
                         int *codes) {
    const Comm &comm = Comm::intra(handle);
    const bool is_root = comm.rank == comm.valid_peer(root, "root", MPI_ERR_ROOT);
    std::vector<Command> commands(is_root ? not_negative(count, "count") : 0);
    std::vector<weft_program> programs;
    int total = 0;
    for (size_t i = 0; i < commands.size(); ++i) {
        auto &[hints, file, hosts, argv] = commands[i];
        hints = Hints::of(not_null(infos, "array_of_info")[i]);
        file = locate_command(not_null(not_null(files, "array_of_commands")[i], "command"),
                              hints.get("path"));
        hosts = hosts_in(hints);
        argv.push_back(file.c_str());
        for (char **word = argvs ? argvs[i] : nullptr; word && *word; ++word) { argv.push_back(*word); }
        argv.push_back(nullptr);
        total += not_negative(not_null(ranks, "array_of_maxprocs")[i], "maxprocs");
        programs.push_back({.argv = argv.data(),
                            .ranks = ranks[i],
                            .hosts = hosts.empty() ? nullptr : hosts.c_str(),
                            .directory = hints.get("wdir")});
    }
    weft_comm *made = nullptr;
    const weft_error error = weft_spawn(comm.native, root, programs.data(), programs.size(), &made);
    if (codes) {
        std::fill_n(codes, error ? total : weft_comm_remote_size(made),
                    error ? MPI_ERR_SPAWN : MPI_SUCCESS);
    }
    *children = hand_out(comm.derive(error ? nullptr : made));
    if (error) { fail(MPI_ERR_SPAWN, "%s", weft_error_message()); }
}

void Comm_spawn(const char *file, char **argv, int ranks, MPI_Info info, int root, MPI_Comm comm,
                Out<MPI_Comm> children, int *codes) {
    Comm_spawn_multiple(1, &file, &argv, &ranks, &info, root, comm, children, codes);
}

void Open_port(MPI_Info, char *port) { check(weft_port_open(not_null(port, "port_name"))); }
void Close_port(const char *port) { check(weft_port_close(not_null(port, "port_name"))); }

template <auto accept_or_connect>
void meet(const char *port, MPI_Info, int root, MPI_Comm handle, Out<MPI_Comm> inter) {
    const Comm &comm = Comm::intra(handle);
    weft_comm *made = nullptr;
    *inter = MPI_COMM_NULL;
    check(accept_or_connect(comm.native, comm.valid_peer(root, "root", MPI_ERR_ROOT), port, &made));
    *inter = hand_out(comm.derive(made));
}

/// Both ends open a port and swap the names. The lesser name is used.
void Comm_join(int fd, Out<MPI_Comm> inter) {
    struct Port {
        char name[WEFT_MAX_PORT_NAME] = "";
        Port() { check(weft_port_open(name)); }
        ~Port() { weft_port_close(name); }
    } ours;
    char theirs[sizeof ours.name + 1] = "";
    constexpr ssize_t size = sizeof ours.name;
    if (TEMP_FAILURE_RETRY(send(fd, ours.name, size, MSG_NOSIGNAL)) != size ||
        TEMP_FAILURE_RETRY(recv(fd, theirs, size, MSG_WAITALL)) != size) {
        fail(MPI_ERR_OTHER, "fd %d is not a socket whose other end joins too", fd);
    }
    if (strcmp(ours.name, theirs) < 0) {
        meet<weft_comm_accept>(ours.name, MPI_INFO_NULL, 0, MPI_COMM_SELF, inter);
    } else {
        meet<weft_comm_connect>(theirs, MPI_INFO_NULL, 0, MPI_COMM_SELF, inter);
    }
}

void with_service(const char *service, int code, auto action) {
    try {
        action(not_null(service, "service_name"));
    } catch (const std::system_error &error) {
        fail(code, "service \"%s\": %s", service, error.what());
    }
}

void Publish_name(const char *service, MPI_Info, const char *port) {
    with_service(service, MPI_ERR_SERVICE,
                 [&](const char *name) { publish(name, not_null(port, "port_name")); });
}

void Unpublish_name(const char *service, MPI_Info, const char *) {
    with_service(service, MPI_ERR_SERVICE, unpublish);
}

void Lookup_name(const char *service, MPI_Info, char *port) {
    with_service(service, MPI_ERR_NAME,
                 [&](const char *name) { copy_text(published_port(name), port, MPI_MAX_PORT_NAME); });
}

} // namespace
} // namespace weft::mpi

#include "processes/dynamic.inc"
