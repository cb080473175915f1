// A job of one process, for a program that was started without a launcher.
#include <array>
#include <map>
#include <weft/kit/launch.hpp>
#include <weft/kit/modex.hpp>

namespace kit = weft::kit;

namespace {

constexpr std::array parameters = {
    kit::boolean("ALWAYS", "0", "Make each task of a multi-task launch a job of its own"),
};

struct Launcher {
    const char *sign; ///< Set in the tasks that it starts, and not in a mere allocation.
    const char *size; ///< Their number, which may be missing.
    const char *remedy;
};

// Innermost first: the others start their daemons with srun, and their tasks inherit its variables.
constexpr std::array launchers = {
    Launcher{"PMI_FD", "PMI_SIZE", "allow the pmi modex, and let wrappers pass PMI_FD on open"},
    Launcher{"PMI_PORT", "PMI_SIZE", "allow the pmi modex"},
    Launcher{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE",
             "allow the pmix modex and install libpmix, or start the job with weftrun"},
    Launcher{"PMI_SIZE", "PMI_SIZE", "start the job with weftrun, or with a launcher that sets PMI_FD"},
    Launcher{"WEFT_MODEX_HIER_SIZE", "WEFT_MODEX_HIER_SIZE", "allow the hier modex"},
    Launcher{"SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS",
             "allow the hier modex, or use srun --mpi=pmi2 with the pmi modex or --mpi=pmix with pmix"},
    Launcher{"PMIX_NAMESPACE", "PMIX_JOB_SIZE",
             "allow the pmix modex and install libpmix, or start the job with weftrun"},
};

/// Many jobs of size 1 would each do all the work, and look like success.
void decline_if_one_of_several() {
    if (kit::Launch::inherited()) { return; }
    for (const Launcher &launcher : launchers) {
        if (kit::variable(launcher.sign).empty()) { continue; }
        const std::string size = kit::variable(launcher.size);
        if (size == "1") { return; }
        throw kit::Declined("this process is one of " + (size.empty() ? "a launcher's" : size) +
                            " tasks (" + launcher.sign + " is set); " + launcher.remedy);
    }
}

class Single {
public:
    Single(const weft_host &host, weft_job_info &info) {
        if (host.values[0].number == 0) { decline_if_one_of_several(); }
        uint64_t id = 0;
        host.random(&id, sizeof id);
        name_ = "single-" + std::to_string(id);
        info.name = name_.c_str();
        info.ranks = 1;
        info.fd = -1;
    }

    void put(const char *key, weft_bytes value) {
        const auto *first = static_cast<const char *>(value.data);
        values_[key].assign(first, first + value.size);
    }

    void fence() {}
    bool progress() { return true; }

    const std::string *get(uint32_t /*rank*/, const char *key) {
        const auto found = values_.find(key);
        return found != values_.end() ? &found->second : nullptr;
    }

private:
    std::string name_;
    std::map<std::string, std::string> values_;
};

} // namespace

const weft_plugin weft_plugin_v1 = kit::modex<Single>(
    {.name = "single", .version = PLUGIN_VERSION, .priority = 10, .parameters = parameters});
