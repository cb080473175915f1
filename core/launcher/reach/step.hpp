// One step of Slurm, with an agent on each of its hosts. srun gives all tasks the same input and merges
// their output by lines, so each piece of a channel travels as a line that starts with its host's name.
#pragma once

#include "plan/hosts.hpp"
#include "reach/carrier.hpp"

namespace weft::run {

/// The launcher's end.
class Step {
public:
    /// The hosts are of one component of the job. `gpus` are to be asked for on each.
    Step(EventLoop &loop, const std::vector<const Host *> &hosts, std::optional<int> gpus,
         const Environment &environment, const std::string &self);

    Carrier::Maker to(const std::string &host);

    void on_exit(pid_t pid, int status);
    [[nodiscard]] bool has_ended() const { return !running_; }

private:
    class Member;

    void receive(std::string_view bytes);
    void on_ended(const std::string &how);

    std::unique_ptr<Carrier> srun_;
    std::optional<std::system_error> failure_;
    std::map<std::string, Carrier::Events, std::less<>>
        members_; ///< Those whose agents have not ended.
    Lines lines_;
    std::string errors_; ///< The last of srun's.
    Timer patience_;
    bool running_ = false;
};

/// A task of the step. It runs `serve` in a child, and so can tell of its death. Returns an exit
/// status.
int run_task(const Environment &environment, const std::function<int()> &serve);

} // namespace weft::run
