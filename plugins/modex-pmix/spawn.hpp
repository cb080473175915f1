// A spawn request as PMIx wants it. PMIx reads it on its own thread, after the host's copy is gone.
#pragma once

#include <deque>
#include <vector>
#include <weft/kit/launch.hpp>

#include "library.hpp"

namespace weft::pmix {

/// Tells a spawned job how to reach its parents.
constexpr const char *parent_variable = "_WEFT_PARENT";

class Applications {
public:
    explicit Applications(const weft_spawn_request &request) {
        parent_ = fmt::format("{}={}", parent_variable, request.parent);
        environment_ = {parent_.data(), nullptr};
        for (uint32_t i = 0; i < request.program_count; ++i) { add(*request.programs[i]); }
    }
    Applications(const Applications &) = delete;

    [[nodiscard]] const std::vector<pmix_app_t> &list() const { return list_; }

private:
    struct Program {
        std::vector<std::string> words;
        std::vector<char *> argv;
        std::string directory;
        std::string hosts;
        pmix_info_t where{};
    };

    /// To Open MPI 5, a bare name means one slot of that host.
    static std::string with_all_slots(std::string_view names) {
        std::string hosts;
        for (const char letter : names) { hosts += letter == ',' ? ":*," : std::string(1, letter); }
        return names.find(':') == names.npos ? hosts + ":*" : std::string(names);
    }

    void add(const weft_spawn_program &given) {
        kit::check_startable(given);
        Program &program = programs_.emplace_back();
        for (const char *const *word = given.argv; *word != nullptr; ++word) {
            program.words.emplace_back(*word);
        }
        for (std::string &word : program.words) { program.argv.push_back(word.data()); }
        program.argv.push_back(nullptr);

        pmix_app_t &app = list_.emplace_back();
        app.cmd = program.argv[0];
        app.argv = program.argv.data();
        app.env = environment_.data();
        app.maxprocs = static_cast<int>(given.ranks);
        if (given.directory != nullptr) {
            program.directory = given.directory;
            app.cwd = program.directory.data();
        }
        if (given.hosts != nullptr && given.hosts[0] == '/') {
            program.hosts = given.hosts;
            program.where = text(PMIX_HOSTFILE, program.hosts);
        } else if (given.hosts != nullptr) {
            program.hosts = with_all_slots(given.hosts);
            program.where = text(PMIX_HOST, program.hosts);
            app.info = &program.where;
            app.ninfo = 1;
        }
    }

    std::string parent_;
    std::vector<char *> environment_;
    std::deque<Program> programs_;
    std::vector<pmix_app_t> list_;
};

} // namespace weft::pmix
