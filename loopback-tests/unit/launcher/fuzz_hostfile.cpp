#include "fuzz.hpp"
#include "plan/hosts.hpp"

void parse(std::string_view input) {
    using namespace weft::run;
    for (const Host &host : parse_hostfile(input, "file", BareName::all_cores)) {
        // They go on a command line.
        const std::string login = host.user + host.name;
        if (login.empty() || login[0] == '-' || login.find_first_of(" \t\n'\"$`;&|\\") != login.npos) {
            abort();
        }
    }
}
