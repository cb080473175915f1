// What the environment says of the way this process was started, for modex plugins.
#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/plugin/modex.h>

#include <charconv>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <weft/kit/plugin.hpp>

namespace weft::kit {

/// Empty if it is not set.
inline std::string variable(const char *name) {
    const char *value = std::getenv(name);
    return value != nullptr ? value : "";
}

/// The value of `text`, if it is nothing but a decimal number.
inline std::optional<uint32_t> whole_number(std::string_view text) {
    uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

/// A launcher's variables pass to every descendant of a rank. The process that joins the job is the
/// first to ask, which may be under a script or a debugger. It leaves a mark in its environment, so
/// that a program which it starts later does not pose as the same rank.
class Launch {
public:
    /// The socket that PMI_FD names, or -1 if that is closed, reused or an ancestor's.
    static int pmi_fd() {
        const int fd = static_cast<int>(whole_number(variable("PMI_FD")).value_or(-1));
        ucred peer{};
        socklen_t size = sizeof peer;
        if (::getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) { return -1; }
        if (!marked_by_ancestor()) { return fd; }
        // A launcher that the ancestor started may set the same variables. Its socket came through
        // exec, has a peer, and was not made here.
        const bool fresh =
            (::fcntl(fd, F_GETFD) & FD_CLOEXEC) == 0 && peer.uid != uid_t(-1) && peer.pid != ::getpid();
        return fresh ? fd : -1;
    }

    /// Whether the variables describe an ancestor that has already joined its job.
    static bool inherited() { return marked_by_ancestor() && pmi_fd() < 0; }

    static void decline_if_inherited() {
        if (inherited()) { throw Declined("this process was started by a rank, not by a launcher"); }
    }

    static void claim() {
        if (const int fd = pmi_fd(); fd >= 0) { ::fcntl(fd, F_SETFD, FD_CLOEXEC); }
        ::setenv(mark, (own_prefix() + place()).c_str(), 1);
    }

private:
    static constexpr const char *mark = "_WEFT_RANK_TAKEN";

    static std::string own_prefix() { return std::to_string(::getpid()) + ":"; }

    static std::string place() {
        std::string values;
        for (const char *name :
             {"PMI_FD", "PMI_PORT", "PMI_ID", "PMI_RANK", "PMIX_NAMESPACE", "PMIX_RANK", "SLURM_JOB_ID",
              "SLURM_STEP_ID", "SLURM_PROCID", "WEFT_MODEX_HIER_RANK", "WEFT_MODEX_HIER_ROOT"}) {
            values += variable(name) + ",";
        }
        return values;
    }

    static bool marked_by_ancestor() {
        const std::string value = variable(mark);
        return !value.empty() && value.ends_with(':' + place()) && !value.starts_with(own_prefix());
    }
};

/// Throws if a program that is to run on any host, or its directory, is missing on this one. Most
/// launchers end the parents too when they cannot start a child.
inline void check_startable(const weft_spawn_program &program) {
    if (program.hosts != nullptr) { return; }
    const auto is = [](mode_t type, const std::string &path) {
        struct stat status{};
        return ::stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type &&
               ::access(path.c_str(), X_OK) == 0;
    };
    const std::string name = program.argv[0];
    const std::string directory = program.directory != nullptr ? program.directory : ".";
    if (!is(S_IFDIR, directory)) { throw std::runtime_error("there is no directory " + directory); }

    if (is(S_IFREG, name) || is(S_IFREG, directory + "/" + name)) { return; }
    const std::string path = name.find('/') == name.npos ? variable("PATH") : "";
    for (size_t first = 0, end = 0; first < path.size(); first = end + 1) {
        end = std::min(path.find(':', first), path.size());
        if (is(S_IFREG, path.substr(first, end - first).append("/").append(name))) { return; }
    }
    throw std::runtime_error("the program " + name + " is not found or not executable");
}

} // namespace weft::kit
