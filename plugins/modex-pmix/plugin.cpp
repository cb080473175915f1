// A PMIx client, for srun --mpi=pmix and Open MPI's mpirun.
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <weft/kit/fd.hpp>
#include <weft/kit/modex.hpp>

#include "spawn.hpp"

namespace weft::pmix {
namespace {

constexpr std::array parameters = {
    kit::text("LIBRARY", "libpmix.so.2", "The PMIx client library, by name or path"),
};

const char *library_if_launched(const weft_host &host) {
    kit::Launch::decline_if_inherited();
    if (kit::variable("PMIX_NAMESPACE").empty()) { throw kit::Declined("PMIX_NAMESPACE is not set"); }
    // Where PMIx is Slurm's default, the ranks of Hydra inherit the variables of its daemons.
    if (host.requested == 0 && kit::Launch::pmi_fd() >= 0) {
        throw kit::Declined("the nearest launcher serves PMI (PMI_FD is set)");
    }
    return host.values[0].text;
}

/// Carries the result of a call from PMIx's thread to the host's.
class Completion {
public:
    [[nodiscard]] int fd() const { return event_.get(); }

    static void signal(pmix_status_t status, void *completion) {
        auto &self = *static_cast<Completion *>(completion);
        self.status_ = status;
        ::eventfd_write(self.fd(), 1);
    }

    std::optional<pmix_status_t> take() {
        eventfd_t count = 0;
        return ::eventfd_read(fd(), &count) == 0 ? std::optional(status_.load()) : std::nullopt;
    }

private:
    kit::Fd event_{kit::check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")};
    std::atomic<pmix_status_t> status_ = PMIX_SUCCESS;
};

class Client {
public:
    Client(const weft_host &host, weft_job_info &info) : pmix_(library_if_launched(host)) {
        pmix_.check(pmix_.Init(&self_, nullptr, 0), "PMIx_Init");
        kit::Launch::claim();
        info.name = self_.nspace;
        info.rank = self_.rank;
        info.ranks = number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
        if (info.rank >= info.ranks) {
            pmix_.Finalize(nullptr, 0);
            throw std::runtime_error("the PMIx server gives this process no place in a job");
        }
        info.fd = completion_.fd();
        info.program = number(self_.rank, PMIX_APPNUM);
        info.universe = number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE);
        if (map_hosts(info.ranks)) { info.hosts = hosts_.data(); }

        parent_ = kit::variable(parent_variable);
        ::unsetenv(parent_variable);
        if (!parent_.empty()) { info.parent = parent_.c_str(); }
    }

    ~Client() { pmix_.Finalize(nullptr, 0); }

    void put(const char *key, weft_bytes value) {
        const auto *first = static_cast<const char *>(value.data);
        publish(fmt::format("weft.value.{}", key), {first, value.size});
        keys_ += fmt::format("{},", key);
    }

    void fence() {
        publish(index_key(++fences_), keys_);
        pmix_.check(pmix_.Commit(), "PMIx_Commit");
        // Under Slurm, a fence that collects nothing does not wait for other hosts.
        static const pmix_info_t collect = flag(PMIX_COLLECT_DATA);
        started(pmix_.Fence_nb(nullptr, 0, &collect, 1, Completion::signal, &completion_));
    }

    bool progress() {
        if (!busy_) { return true; }
        const std::optional<pmix_status_t> status = completion_.take();
        if (!status) { return false; }
        busy_ = false;
        const bool spawning = std::exchange(applications_, nullptr) != nullptr;
        if (spawning && *status == PMIX_ERR_NOT_SUPPORTED) {
            throw std::runtime_error("this launcher's PMIx server cannot spawn; start the job with "
                                     "weftrun or Open MPI's mpirun");
        }
        if (spawning && *status != PMIX_SUCCESS) {
            throw std::runtime_error(fmt::format(
                "the launcher did not start the processes (PMIx status {}); see its output", *status));
        }
        pmix_.check(*status, "PMIx_Fence");
        return true;
    }

    /// A server waits for a key that is absent, and PMIX_OPTIONAL hides keys that are present under
    /// Open MPI 5. So each rank lists its keys at each fence, and only those are asked for.
    const std::string *get(uint32_t rank, const char *key) {
        if (fences_ == 0 ||
            fetch(rank, index_key(fences_)).find(fmt::format(",{},", key)) == value_.npos) {
            return nullptr;
        }
        value_ = fetch(rank, fmt::format("weft.value.{}", key));
        return &value_;
    }

    void abort(int status, const char *message) { pmix_.Abort(status, message, nullptr, 0); }

    void spawn(const weft_spawn_request &request) {
        applications_ = std::make_unique<Applications>(request);
        const auto &list = applications_->list();
        const auto done = [](pmix_status_t status, char * /*job*/, void *completion) {
            Completion::signal(status, completion);
        };
        started(pmix_.Spawn_nb(nullptr, 0, list.data(), list.size(), done, &completion_));
    }

private:
    struct Release {
        const Library *pmix;
        void operator()(pmix_value_t *value) const {
            pmix->Value_destruct(value);
            std::free(value);
        }
    };
    using Value = std::unique_ptr<pmix_value_t, Release>;

    static std::string index_key(uint64_t fence) { return fmt::format("weft.keys.{}", fence); }

    /// PMIx calls back only if it answered PMIX_SUCCESS.
    void started(pmix_status_t status) {
        busy_ = true;
        if (status != PMIX_SUCCESS) {
            Completion::signal(status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status,
                               &completion_);
        }
    }

    /// A byte is added, since PMIx does not tell an empty value from none.
    void publish(const std::string &key, std::string_view bytes) {
        std::string padded = std::string(bytes) + '.';
        pmix_value_t value{};
        value.type = PMIX_BYTE_OBJECT;
        value.data.bo = {padded.data(), padded.size()};
        pmix_.check(pmix_.Put(PMIX_GLOBAL, key.c_str(), &value), "PMIx_Put");
    }

    std::string fetch(uint32_t rank, const std::string &key) {
        const Value value = look_up(rank, key.c_str(), nullptr);
        if (!value || value->type != PMIX_BYTE_OBJECT || value->data.bo.size == 0) {
            throw std::runtime_error(fmt::format("the PMIx server has no {} of rank {}", key, rank));
        }
        return {value->data.bo.bytes, value->data.bo.size - 1};
    }

    Value look_up(pmix_rank_t rank, const char *key, const pmix_info_t *directive) {
        pmix_proc_t process = self_;
        process.rank = rank;
        pmix_value_t *value = nullptr;
        const pmix_status_t status = pmix_.Get(&process, key, directive, directive ? 1 : 0, &value);
        return {status == PMIX_SUCCESS ? value : nullptr, Release{&pmix_}};
    }

    /// What the launcher said of the job at its start, or nullptr.
    Value job_fact(pmix_rank_t rank, const char *key) {
        const pmix_info_t optional = flag(PMIX_OPTIONAL);
        return look_up(rank, key, &optional);
    }

    /// 0 if unknown. Servers disagree about the types.
    uint32_t number(pmix_rank_t rank, const char *key) {
        const Value value = job_fact(rank, key);
        if (value && value->type == PMIX_UINT32) { return value->data.uint32; }
        if (value && value->type == PMIX_INT) { return std::max(value->data.integer, 0); }
        return 0;
    }

    /// By name: node ids and counts are missing or wrong under one launcher or another.
    bool map_hosts(uint32_t ranks) {
        std::map<std::string, uint32_t> numbers;
        for (uint32_t rank = 0; rank < ranks; ++rank) {
            const Value name = job_fact(rank, PMIX_HOSTNAME);
            if (!name || name->type != PMIX_STRING || name->data.string == nullptr) { return false; }
            hosts_.push_back(numbers.emplace(name->data.string, numbers.size()).first->second);
        }
        return true;
    }

    Library pmix_;
    Completion completion_;
    bool busy_ = false;
    std::unique_ptr<Applications> applications_;
    pmix_proc_t self_{};
    std::vector<uint32_t> hosts_;
    std::string parent_;
    std::string keys_ = ",";
    uint64_t fences_ = 0;
    std::string value_;
};

} // namespace
} // namespace weft::pmix

const weft_plugin weft_plugin_v1 = weft::kit::modex<weft::pmix::Client>(
    {.name = "pmix", .version = PLUGIN_VERSION, .priority = 60, .parameters = weft::pmix::parameters});
