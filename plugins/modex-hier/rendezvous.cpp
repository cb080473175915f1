#include "rendezvous.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <weft/kit/launch.hpp>
#include <weft/kit/shortage.hpp>

#include "socket.hpp"

namespace weft::hier {
namespace {

constexpr size_t min_key = 16;
constexpr uint32_t max_ranks = 1U << 24;
constexpr const char *directory_remedy = "name one that all hosts share in WEFT_MODEX_HIER_DIRECTORY";

uint32_t number_below(uint32_t limit, uint32_t least, const char *name, const std::string &text) {
    const std::optional<uint32_t> number = kit::whole_number(text);
    if (!number || *number < least || *number >= limit) {
        throw std::runtime_error(fmt::format("{} is \"{}\", and must be a number from {} to {}", name,
                                             text, least, limit - 1));
    }
    return *number;
}

/// mpirun and mpiexec start their daemons with srun, and their ranks inherit the daemons' variables.
bool under_another_launcher() {
    const auto differs = [](const char *pmi, const char *slurm) {
        return !kit::variable(pmi).empty() && kit::variable(pmi) != kit::variable(slurm);
    };
    return !kit::variable("OMPI_COMM_WORLD_SIZE").empty() || !kit::variable("PMI_PORT").empty() ||
           differs("PMI_SIZE", "SLURM_STEP_NUM_TASKS") || differs("PMI_RANK", "SLURM_PROCID");
}

/// Slurm's --export=NONE leaves no HOME.
std::string home_directory() {
    if (std::string home = kit::variable("HOME"); !home.empty()) { return home; }
    const passwd *user = getpwuid(getuid());
    return user != nullptr ? user->pw_dir : "";
}

} // namespace

Rendezvous::Rendezvous(const weft_host &host, const Options &options)
    : host_(host), secret_(options.key), secret_given_(!options.key.empty()),
      directory_(options.directory.empty() ? home_directory() : options.directory) {
    kit::Launch::decline_if_inherited();
    if (options.rank.empty() && options.size.empty()) {
        take_place_from_slurm(host.requested != 0);
    } else {
        take_place_from_options(options);
    }
    if (secret_given_ && secret_.size() < min_key) {
        throw std::runtime_error(
            fmt::format("WEFT_MODEX_HIER_KEY needs {} characters or more", min_key));
    }
    if (!options.root.empty()) { take_root(options.root); }
    if (!secret_given_) { secret_ = Key::random_word(host); }

    if (ranks > 1 && (!secret_given_ || (root_.empty() && !one_host))) {
        if (directory_.empty()) {
            throw std::runtime_error(fmt::format("there is no home directory; {}", directory_remedy));
        }
        file_ = ".weft-" + job;
    }
    kit::Launch::claim();
}

void Rendezvous::take_place_from_options(const Options &options) {
    ranks = number_below(max_ranks + 1, 1, "WEFT_MODEX_HIER_SIZE", options.size);
    rank = number_below(ranks, 0, "WEFT_MODEX_HIER_RANK", options.rank);
    if (!secret_given_) {
        throw std::runtime_error(
            "WEFT_MODEX_HIER_KEY is not set; give every rank the same random text");
    }
    job = "hier-" + key().derive("job");
}

void Rendezvous::take_place_from_slurm(bool requested) {
    const std::string tasks = kit::variable("SLURM_STEP_NUM_TASKS");
    if (tasks.empty() || (tasks == "1" && !requested) || under_another_launcher()) {
        throw kit::Declined(
            "this is not one of several tasks of srun, and WEFT_MODEX_HIER_RANK is not set");
    }
    ranks = number_below(max_ranks + 1, 1, "SLURM_STEP_NUM_TASKS", tasks);
    rank = number_below(ranks, 0, "SLURM_PROCID", kit::variable("SLURM_PROCID"));
    one_host = kit::variable("SLURM_STEP_NUM_NODES") == "1";
    job = fmt::format("slurm-{}-{}.{}", kit::variable("SLURM_CLUSTER_NAME"),
                      kit::variable("SLURM_JOB_ID"), kit::variable("SLURM_STEP_ID"));
    std::replace(job.begin(), job.end(), '/', '-');
}

void Rendezvous::take_root(const std::string &root) {
    const Endpoint endpoint = split_address(root);
    if (endpoint.host == "localhost" || endpoint.host == "127.0.0.1" || endpoint.host == "::1") {
        one_host = true;
        return;
    }
    const bool bare_ipv6 = !root.starts_with('[') && endpoint.host.find(':') != root.npos;
    if (endpoint.host.empty() || endpoint.port.empty() || bare_ipv6 ||
        root.find_first_of(" ,/") != root.npos) {
        throw std::runtime_error(fmt::format(
            "WEFT_MODEX_HIER_ROOT is \"{}\", and must be HOST:PORT, [IPV6]:PORT or localhost", root));
    }
    port = number_below(65536, 1, "the port of WEFT_MODEX_HIER_ROOT", endpoint.port);
    root_ = root;
}

std::string Rendezvous::socket_name(const Key &key, std::string_view role) const {
    return "weft-hier-" + key.derive(encode(role, job));
}

void Rendezvous::announce(const std::string &addresses) {
    if (fixed()) { return; }
    const std::string content = encode(secret_given_ ? "" : secret_, root_.empty() ? addresses : root_);
    const std::string path = directory_ + "/" + file_;
    std::string draft = path + ".XXXXXX";
    kit::Fd fd(::mkostemp(draft.data(), O_CLOEXEC));
    // NFS shows a file's content to other hosts once it is closed.
    announced_ = fd && kit::file_size_allowed(content.size()) &&
                 ::write(fd.get(), content.data(), content.size()) == ssize_t(content.size()) &&
                 ::close(fd.release()) == 0 && ::rename(draft.c_str(), path.c_str()) == 0;
    if (!announced_) {
        const std::string cause = std::strerror(errno);
        ::unlink(draft.c_str());
        throw std::runtime_error(fmt::format("cannot write in the directory {} ({}); {}", directory_,
                                             cause, directory_remedy));
    }
}

void Rendezvous::withdraw() {
    if (std::exchange(announced_, false)) { ::unlink((directory_ + "/" + file_).c_str()); }
}

std::optional<Meeting> Rendezvous::find(std::string &problem) const {
    if (fixed()) { return Meeting{key(), root_}; }

    // Opening the directory makes NFS forget that the file was absent.
    const kit::Fd directory(::open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!directory) {
        throw std::runtime_error(fmt::format("cannot open the directory {} ({}); {}", directory_,
                                             std::strerror(errno), directory_remedy));
    }
    const kit::Fd fd(
        ::openat(directory.get(), file_.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat status{};
    if (!fd || ::fstat(fd.get(), &status) < 0) {
        problem = fmt::format("it wrote no {}/{}; if that directory is not shared, {}", directory_,
                              file_, directory_remedy);
        return std::nullopt;
    }
    problem = fmt::format("{}/{} is damaged, or not private to this user", directory_, file_);
    if (status.st_uid != ::geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
        return std::nullopt;
    }

    std::string content(4096, '\0');
    content.resize(std::max<ssize_t>(::read(fd.get(), content.data(), content.size()), 0));
    try {
        Reader fields(content);
        const std::string secret(fields.text());
        return Meeting{{host_, secret_given_ ? secret_ : secret}, std::string(fields.text())};
    } catch (const Malformed &) { return std::nullopt; }
}

} // namespace weft::hier
