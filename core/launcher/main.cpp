// weftrun: hosts -> placement -> an agent on each host -> ranks, which it serves with PMI-1.
#include <fcntl.h>

#include "agent/agent.hpp"
#include "base/site_file.hpp"
#include "io/process.hpp"
#include "job/launcher.hpp"
#include "plan/dry_run.hpp"

namespace weft::run {
namespace {

/// A closed standard descriptor would be reused for a socket, and then get the job's output.
void open_standard_descriptors() {
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(fd, F_GETFD) < 0) { open("/dev/null", O_RDWR); } // It takes the lowest free number.
    }
}

int print(std::string_view text) {
    fmt::print("{}", text);
    kit::check(fflush(stdout), "cannot write");
    return 0;
}

int run(const Words &arguments) {
    open_standard_descriptors();
    raise_descriptor_limit();
    const Environment environment = current_environment();
    if (arguments == Words{"--agent"}) { return run_agent(environment, Started::alone); }
    if (arguments == Words{"--agent-in-step"}) {
        return run_task(environment, [&] { return run_agent(environment, Started::in_step); });
    }

    Options options = parse_options(arguments, environment);
    if (options.help) { return print(usage()); }
    if (options.version) { return print("weftrun (Weft) " WEFT_RELEASE "\n"); }
    for (const std::string &warning : options.warnings) {
        fmt::print(stderr, "weftrun: warning: {}\n", warning);
    }

    Request request = make_request(options, environment);
    if (options.dry_run) { return print(dry_run(options, std::move(request))); }

    const Install install;
    if (options.launch_agent.empty()) {
        options.launch_agent = trim(install.setting(environment, "WEFT_LAUNCH_AGENT"));
    }
    if (options.replace_mpi && access(install.mpi_replacer().c_str(), R_OK) != 0) {
        refuse("--replace-mpi: {} is missing; build all of Weft", install.mpi_replacer());
    }
    return Launcher(options, std::move(request), environment, install).run();
}

} // namespace
} // namespace weft::run

int main(int argc, char **argv) {
    try {
        return weft::run::run({argv + 1, argv + argc});
    } catch (const std::exception &error) {
        fmt::print(stderr, "weftrun: {}\n", error.what());
        return 1;
    }
}
