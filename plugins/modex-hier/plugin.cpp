// A modex that needs no PMI. Ranks gather to a leader on each host, the leaders form a tree under
// rank 0, and the result fans out the same way.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <weft/kit/launch.hpp>
#include <weft/kit/modex.hpp>

#include "tree.hpp"

namespace weft::hier {
namespace {

constexpr std::array parameters = {
    kit::text("RANK", "", "This process's rank, if srun or weftrun does not give it"),
    kit::text("SIZE", "", "The number of ranks, if srun or weftrun does not give it"),
    kit::text("ROOT", "", "Where rank 0 listens: HOST:PORT, or localhost for a job on one host"),
    kit::secret("KEY", "A secret of 16 characters or more that the ranks of one job share"),
    kit::text("DIRECTORY", "", "A shared directory for rank 0's address and key, if not $HOME"),
    kit::integer("TIMEOUT", "300", 1, 1000000, "Seconds to wait for all ranks to join"),
    kit::integer("FANOUT", "32", 1, 4096, "The most leaders of other hosts under one leader"),
};

Options read_options(const weft_value *values) {
    return {.rank = values[0].text,
            .size = values[1].text,
            .root = values[2].text,
            .key = values[3].text,
            .directory = values[4].text,
            .timeout = std::chrono::seconds(values[5].number),
            .fanout = static_cast<uint32_t>(values[6].number)};
}

class Modex {
public:
    Modex(const weft_host &host, weft_job_info &info) : tree_(host, read_options(host.values)) {
        info.name = tree_.place().job.c_str();
        info.rank = tree_.place().rank;
        info.ranks = tree_.place().ranks;
        info.fd = tree_.fd();
        if (tree_.place().one_host) {
            hosts_.resize(info.ranks);
            info.hosts = hosts_.data();
        }
    }

    void put(const char *key, weft_bytes value) {
        tree_.put(key, {static_cast<const char *>(value.data), value.size});
    }
    void fence() { tree_.start_fence(); }
    bool progress() { return tree_.progress(); }
    const std::string *get(uint32_t rank, const char *key) { return tree_.get(rank, key); }

    /// srun lets the other tasks run on, and those that compute would not hear of it from the tree.
    void abort(int /*status*/, const char * /*message*/) const {
        if (!tree_.place().job.starts_with("slurm-")) { return; }
        std::string program = "scancel",
                    step = kit::variable("SLURM_JOB_ID") + '.' + kit::variable("SLURM_STEP_ID");
        const std::array<char *, 3> argv = {program.data(), step.data(), nullptr};
        pid_t pid = 0;
        if (posix_spawnp(&pid, argv[0], nullptr, nullptr, argv.data(), environ) == 0) {
            waitpid(pid, nullptr, 0);
        }
    }

    static void spawn(const weft_spawn_request & /*request*/) {
        throw std::runtime_error("a job that uses the hier modex cannot spawn; start it with weftrun, "
                                 "and leave WEFT_MODEX unset");
    }

private:
    Tree tree_;
    std::vector<uint32_t> hosts_;
};

} // namespace
} // namespace weft::hier

const weft_plugin weft_plugin_v1 =
    weft::kit::modex<weft::hier::Modex>({.name = "hier",
                                         .version = PLUGIN_VERSION,
                                         .protocol = 2,
                                         .priority = 30,
                                         .parameters = weft::hier::parameters});
