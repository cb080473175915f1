#include "peers/network.hpp"

#include <weft/kit/local_socket.hpp>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "progress/wait.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

/// Never touched, so it takes only address space.
kit::Mapping map_reserve() {
    constexpr size_t size = size_t{4} << 20;
    void *base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) { throw std::bad_alloc(); }
    return {static_cast<std::byte *>(base), kit::Unmap{size}};
}

/// The ranks that the launcher put on this host, or all of them if it does not say.
std::vector<uint32_t> neighbours_in(const weft_job_info &info) {
    std::vector<uint32_t> ranks;
    for (uint32_t rank = 0; rank < info.ranks; ++rank) {
        if (info.hosts == nullptr || info.hosts[rank] == info.hosts[info.rank]) {
            ranks.push_back(rank);
        }
    }
    return ranks;
}

} // namespace

Network::Network(Engine &own_engine, Control &launcher, const Settings &chosen, Catalog &plugins,
                 Modex &exchange)
    : engine(own_engine), control(launcher), settings(chosen), catalog(plugins), modex(exchange),
      reserve_(map_reserve()) {
    Location here = survey_machine(settings["HOST_ID"].text);
    card.name = {fingerprint(modex.info().name), modex.info().rank};
    card.host = here.host;
    card.machine = here.machine;
    card.host_name = std::move(here.host_name);
    card.cpus = std::move(here.cpus);
    card.resumes = settings["FAILOVER"].number != 0;
    fill_random(card.secret.data(), card.secret.size());
}

void Network::join() {
    control.handlers["keep-going"] = [this](Control::Order) { keeps_going = true; };
    const weft_job_info &info = modex.info();
    neighbours = neighbours_in(info);
    const bool mapped = info.hosts != nullptr || info.ranks == 1;
    census.survey(mapped ? neighbours.size() : 1);
    count(card.name, card.machine, card.cpus);

    const bool one_host = mapped && neighbours.size() == info.ranks && info.parent == nullptr &&
                          settings["HOST_ID"].text.empty();
    open_devices(WEFT_SCOPE_PROCESS | WEFT_SCOPE_HOST | (one_host ? 0 : WEFT_SCOPE_NETWORK));

    modex.put("card", encode(card));
    modex.start_fence();
    await_modex("init");
    modex.check(WEFT_ERR_LAUNCHER);
    sample_neighbours();
}

/// Every device of every usable transport. A plugin without one keeps its reason as its `problem`.
void Network::open_devices(uint32_t scopes) {
    for (Plugin *plugin : catalog.usable(WEFT_KIND_TRANSPORT)) {
        for (uint32_t number = 0; devices.size() < max_devices; ++number) {
            auto device = std::make_unique<Device>(*this, *plugin, scopes);
            if (!device->open(number)) {
                std::string reason = plugin->services->take_reason();
                if (number == 0) { plugin->problem = std::move(reason); }
                break;
            }
            card.endpoints.push_back(device->endpoint());
            engine.add_source(*devices.emplace_back(std::move(device)));
        }
    }
}

/// One card more than this process has CPUs shows whether its neighbours crowd them. Later cards, and
/// each communicator's first collective, complete the picture.
void Network::sample_neighbours() {
    const size_t cpus = count_cpus(card.cpus);
    if (neighbours.size() <= cpus || engine.crowded) { return; }
    for (size_t i = 0; i <= cpus; ++i) {
        try {
            directory.find({card.name.job, neighbours[i]}).card();
        } catch (const Error &) { // NOLINT(bugprone-empty-catch): a send to it will report this
        }
    }
}

void Network::expose() {
    for (const auto &device : devices) {
        device->expose();
        card.endpoints[device->index] = device->endpoint();
    }
}

/// The launcher's own fence, which does not wait for the dead.
void Network::await_survivors() {
    bool over = false;
    control.handlers["left"] = [&](Control::Order) { over = true; };
    control.say("leaving");
    wait(engine, {.name = "finalize", .spins = false}, [&] { return over || control.has_hung_up(); });
    control.handlers.erase("left");
}

std::optional<Error> Network::last_fence() {
    control.catch_up();
    if (keeps_going) {
        await_survivors();
        return std::nullopt;
    }
    if (directory.casualty() != nullptr) { return directory.casualty()->failure; }

    // A link that came up late can end without a goodbye, so a death gets a moment to prove harmless.
    Clock::time_point deadline = Clock::time_point::max();
    modex.start_fence();
    await_modex("finalize", [&] {
        if (directory.casualty() != nullptr) { deadline = std::min(deadline, Clock::now() + 500ms); }
        return Clock::now() > deadline;
    });
    try {
        modex.check(WEFT_ERR_LAUNCHER);
        return std::nullopt;
    } catch (const Error &error) {
        return directory.casualty() != nullptr ? directory.casualty()->failure : error;
    }
}

void Network::close() {
    devices.clear();
    directory.clear();
}

void Network::review_paths_by(Clock::time_point time) {
    next_review_ = std::min(next_review_, time);
    engine.wake_by(next_review_);
}

void Network::review_paths() {
    if (next_review_ == Failover::never) { return; }
    const Clock::time_point now = Clock::now();
    if (now < next_review_) { return engine.wake_by(next_review_); }
    next_review_ = Failover::never;
    directory.for_each([&](Peer &peer) {
        try {
            if (peer.failover) { review_paths_by(peer.failover->review(now)); }
        } catch (const std::bad_alloc &) { peer.on_out_of_memory(); }
    });
}

/// The rank that prints keeps a name which only one process of a host can have.
void Network::print_once_for(uint64_t host, std::string_view line) {
    const auto [claim, is_first] = printed_.try_emplace(host);
    if (!is_first) { return; }
    const kit::LocalAddress name(fmt::format("weft-{:x}-told-{:x}", card.name.job, host));
    claim->second = kit::Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (bind(claim->second.get(), name.get(), name.size()) == 0 || errno != EADDRINUSE) {
        print_line(line);
    }
}

void Network::count(weft_name name, uint64_t machine, std::string_view cpus) {
    if (machine != card.machine) { return; }
    census.add(name, cpus);
    engine.set_crowded(census.crowded());
}

void Network::await_modex(const char *activity, const std::function<bool()> &give_up) {
    const int fd = modex.info().fd;
    Activity waiting{.name = activity, .fd = fd, .polled = fd < 0, .spins = false};
    wait(engine, waiting, [&] {
        waiting.polled = fd < 0 || directory.casualty() != nullptr;
        return modex.poll() || (give_up && give_up());
    });
}

std::string Network::describe(weft_name name, std::string_view host) const {
    std::string text = fmt::format("rank {}", name.rank);
    if (is_foreign(name)) { text += fmt::format(" of job {:x}", name.job); }
    return host.empty() ? text : fmt::format("{} on {}", text, host);
}

} // namespace weft
