#include "options/foreign.hpp"

#include <algorithm>

namespace weft::run {
namespace {

using enum ForeignOption::Fate;

// clang-format off
constexpr ForeignOption foreign_options[] = {
    {"perhost grr", 1, works, "-N {}"},
    {"pernode", 0, works, "-N 1"},
    {"npersocket", 1, works, "--map-by ppr:{}:package"},
    {"ppr", 1, works, "--map-by ppr:{}"},
    {"bynode rr loadbalance", 0, works, "--map-by node"},
    {"byslot", 0, works, "--map-by slot"},
    {"bycore", 0, works, "--map-by core"},
    {"bysocket", 0, works, "--map-by package"},
    {"cpus-per-proc cpus-per-rank", 1, works, "--map-by :pe={}"},
    {"nooversubscribe", 0, works, "--map-by :nooversubscribe"},
    {"nolocal", 0, works, "--map-by :nolocal"},
    {"use-hwthread-cpus", 0, works, "--map-by :hwtcpus"},
    {"bind-to-core", 0, works, "--bind-to core"},
    {"bind-to-socket", 0, works, "--bind-to package"},
    {"bind-to-none", 0, works, "--bind-to none"},
    {"cpu-bind", 1, works, "--bind-to {}"},
    {"machine", 1, works, "--hostfile {}"},
    {"hosts-group", 1, works, "-hosts {}"},
    {"slot-list", 1, works, "--cpu-set {}"},
    {"do-not-launch", 0, works, "--dry-run"},
    {"display-devel-map display-diffable-map display-allocation display-devel-allocation "
     "print-rank-map", 0, works, "--display-map"},
    {"disable-auto-cleanup enable-recovery", 0, works, "--keep-going"},
    {"iface", 1, works, "-genv WEFT_TRANSPORT_TCP_IF_INCLUDE {}"},
    {"prot", 0, works, "-genv WEFT_REPORT 1"},
    {"prtemca omca", 2, works, "--mca"},

    {"allow-run-as-root hetero-nodes hybrid-hosts genvall envall noprefix novm q quiet v verbose d "
     "debug-devel debug-daemons debug-daemons-file leave-session-attached show-progress do-not-resolve "
     "fwd-mpirun-port use-regexp enable-instant-on-support report-state-on-timeout get-stack-traces "
     "report-child-jobs-separately output-proctable display-topo timestamp-output prepend-timestamp "
     "print-all-exitcodes silent-abort ordered-output enable-x disable-x disable-hostname-propagation "
     "enable-hostname-propagation pmi-port skip-launch-node no-ready-msg tmpdir-cleanup", 0, harmless},
    {"prefix max-vm-size personality rmk topolib demux localhost usize nameserver ompi-server tmpdir "
     "branch-count memory-alloc-kinds stream-buffering arch soft forward-signals spawn-timeout", 1, harmless},
    {"pmixmca gpmixmca", 2, harmless},

    {"am tune", 0, refused, "put WEFT_ settings in the environment or in etc/weft.conf"},
    {"debug debugger tv gdb gdba gdb-args xterm", 0, refused, "run the debugger as the program"},
    {"gtool gtoolfile", 0, refused, "run the tool as the program, with : for some of the ranks"},
    {"aps mps trace trace-pt2pt trace-collectives trace-imbalance", 0, refused, "use --profile"},
    {"check_mpi check-mpi", 0, refused, "use -x WEFT_CHECK=1"},
    {"s preload-binary preload-files", 0, refused,
     "ranks need a shared file system, and only rank 0 gets input"},
    {"set-cwd-to-session-dir", 0, refused, "use --wdir"},
    {"xml xml-file report-events", 0, refused, "use --tag-output or --output-filename"},
    {"report-pid report-uri", 0, refused, "take the pid from the shell; weftrun has no address"},
    {"dvm hnp continuous max-restarts", 0, refused, "start each job by itself, with --keep-going if needed"},
    {"index-argv-by-rank", 0, refused, "read $PMI_RANK in a script"},
    {"gpus-per-proc", 0, refused, "choose a GPU by $OMPI_COMM_WORLD_LOCAL_RANK in a script"},
    {"cf cartofile rankmap", 0, refused, "use --rankfile"},
    {"order-nodes", 0, refused, "list the hosts in that order"},
    {"add-host add-hostfile", 0, refused, "use --host or --hostfile"},
    {"binding", 0, refused, "use --map-by and --bind-to"},
    {"membind", 0, refused, "run the program under numactl"},
    {"genvexcl envexcl", 0, refused, "use -genvlist"},
    {"umask", 0, refused, "set it in a script"},
    {"initial-errhandler", 0, refused, "call MPI_Comm_set_errhandler after MPI_Init"},
    {"runtime-options", 0, refused, "use --timeout, --keep-going or --display-map"},
    {"info", 0, refused, "run weft-info"},
};

struct ForeignVariable {
    std::string_view names;
    std::string_view form; ///< Without one, it gets the warning.
    std::string_view warning{};
};

constexpr ForeignVariable foreign_variables[] = {
    {"HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE", "--default-hostfile {}"},
    {"HYDRA_IFACE I_MPI_HYDRA_IFACE", "-iface {}"},
    {"HYDRA_BOOTSTRAP HYDRA_LAUNCHER I_MPI_HYDRA_BOOTSTRAP", "-launcher {}"},
    {"HYDRA_BOOTSTRAP_EXEC HYDRA_LAUNCHER_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC", "-launcher-exec {}"},
    {"HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "-bootstrap-exec-args {}"},
    {"MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT", "--timeout {}"},
    {"I_MPI_JOB_STARTUP_TIMEOUT", "--launch-timeout {}"},
    {"MPIEXEC_PORT_RANGE MPIEXEC_PORTRANGE I_MPI_PORT_RANGE", "--port-range {}"},
    {"HYDRA_MAPPING", "--map-by {}"},
    {"HYDRA_BINDING", "--bind-to {}"},
    {"I_MPI_PERHOST", "--default-per-node {}"},
    {"I_MPI_PIN_DOMAIN", "--pin-domain {}"},
    {"I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", "", "use --cpu-set or --rankfile"},
    {"I_MPI_HYDRA_HOSTS_GROUP", "", "use --host"},
    {"HYDRA_CONFIG_FILE", "", "use --app"},
    {"HYDRA_MEMBIND", "", "run the program under numactl"},
};
// clang-format on

} // namespace

bool is_false(std::string_view value) { return lists("0 false no off disable disabled", lower(value)); }

const ForeignOption *find_foreign_option(std::string_view name) {
    const auto *found = std::ranges::find_if(
        foreign_options, [&](const auto &option) { return lists(option.names, name); });
    return found != std::end(foreign_options) ? found : nullptr;
}

void apply_foreign_variables(Options &options, const Environment &environment) {
    for (const auto &[name, text] : environment) {
        const std::string_view value = trim(text);
        if (value.empty()) { continue; }
        try {
            if (name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_")) {
                apply_mca_variable(options, environment, name.substr(9), value);
            }
            if (name == "I_MPI_PIN" && is_false(value)) { options.policy.set_binding("none"); }
            for (const ForeignVariable &variable : foreign_variables) {
                if (!lists(variable.names, name)) { continue; }
                if (variable.form.empty()) { refuse("{}", variable.warning); }
                apply_form(options, environment, variable.form, value);
            }
        } catch (const Refusal &refusal) {
            options.warnings.push_back(fmt::format("{} is ignored: {}", name, refusal.what()));
        }
    }
    // Weft's own variables count for more.
    std::erase_if(options.exports, [&](const auto &entry) {
        return entry.first.starts_with("WEFT_") && environment.contains(entry.first);
    });
}

} // namespace weft::run
