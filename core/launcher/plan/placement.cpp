#include "plan/placement.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "plan/cores.hpp"

namespace weft::run {
namespace {

/// A host as it fills up.
struct Load {
    const Host *host;
    int slots;
    Cores cores;
    std::vector<int> on_object;
    int ranks = 0;
    size_t next_object = 0;

    [[nodiscard]] int headroom() const { return host->max_slots.value_or(max_ranks) - ranks; }
};

/// The slots of a host that are left for the program being mapped.
struct Share {
    uint32_t host;
    int free;
    int coreless = 0; ///< Further slots, for which the host has no cores. They are used last.

    int keep_back(int most) {
        coreless = std::max(0, free - most);
        free -= coreless;
        return coreless;
    }
};

/// A rank that is mapped, and not yet numbered or bound.
struct Seat {
    uint32_t host;
    uint32_t program;
    int object;
    int nth_on_host;
    int nth_on_object;
    int host_order;
    Cores::Taken cores;
};

void require_level(const Host &host, Level level) {
    if (!host.topology) { return; }
    for (const Cpu &cpu : host.topology->cpus) {
        if (cpu.granted && cpu.in(level) < 0) { refuse("{} has no {}", host.name, name_of(level)); }
    }
}

class Mapper {
public:
    Mapper(const HostList &hosts, const Policy &policy) : hosts_(hosts), policy_(policy) {
        for (const Host &host : hosts) {
            require_level(host, policy.object);
            require_level(host, policy.bind_to);
            Cores cores(host.topology.get(), policy);
            std::vector<int> on_object(cores.objects());
            loads_.push_back({&host, slots_of(host, policy), std::move(cores), std::move(on_object)});
        }
    }

    void map(const Demand &demand, std::span<const Demand> following) {
        const size_t first = seats_.size();
        find_shares(demand);
        const int64_t later = demand.hosts.empty() ? leave_room(following) : 0;
        if (policy_.per_object > 0) {
            map_per_object(demand.ranks);
        } else {
            map_to_slots(demand, later);
        }
        number(first);
        ++program_;
    }

    std::vector<Place> bind() {
        std::vector<std::optional<Policy>> fits(loads_.size());
        for (size_t host = 0; host < loads_.size(); ++host) {
            if ((fits[host] = fit_threads(loads_[host]))) {
                loads_[host].cores = Cores(hosts_[host].topology.get(), *fits[host]);
            }
        }
        for (Seat &seat : seats_) {
            if (fits[seat.host]) { seat.cores = loads_[seat.host].cores.take(seat.object); }
        }

        std::vector<Place> places;
        places.reserve(seats_.size());
        for (const Seat &seat : seats_) {
            const Cores &cores = loads_[seat.host].cores;
            const auto level = binding(cores, fits[seat.host] ? *fits[seat.host] : policy_);
            const bool wants_own = policy_.cores_asked || (policy_.binding == Binding::object &&
                                                           policy_.bind_to == Level::core);
            places.push_back({.host = seat.host,
                              .program = seat.program,
                              .cpus = level ? cores.mask(seat.cores, *level) : std::vector<int>(),
                              .lacks_cores = wants_own && cores.shared()});
        }
        return places;
    }

private:
    [[nodiscard]] bool may_oversubscribe() const {
        return policy_.oversubscribe || !policy_.hosts_given;
    }

    void find_shares(const Demand &demand) {
        shares_.clear();
        for (const Host &host : demand.hosts.empty() ? hosts_ : demand.hosts) {
            const auto index = hosts_.find(host.name);
            if (!index) { refuse("the host {} is not one of the job's", host.name); }
            const Load &load = loads_[*index];
            const int free = std::clamp(load.slots - load.ranks, 0, host.slots.value_or(max_ranks));
            shares_.push_back({static_cast<uint32_t>(*index), free});
        }
    }

    /// For a program that may use any host. Takes from its shares what later programs need of the hosts
    /// that they name, and returns how many ranks the others ask for.
    int64_t leave_room(std::span<const Demand> following) {
        int64_t anywhere = 0;
        for (const Demand &demand : following) {
            if (demand.hosts.empty()) { anywhere += demand.ranks.value_or(1); }
            int left = demand.ranks.value_or(max_ranks);
            for (const Host &host : demand.hosts) {
                const auto index = hosts_.find(host.name);
                if (!index) { continue; }
                const int kept = std::min({left, shares_[*index].free, host.slots.value_or(max_ranks)});
                shares_[*index].free -= kept;
                left -= kept;
            }
        }
        return anywhere;
    }

    void want(int64_t ranks) {
        if (ranks + std::ssize(seats_) > max_ranks) {
            refuse("{} are more than the limit of {}", count_of(ranks + std::ssize(seats_), "rank"),
                   max_ranks);
        }
        wanted_ = ranks;
    }

    void seat(Share &share, size_t object) {
        Load &load = loads_[share.host];
        seats_.push_back({share.host, program_, static_cast<int>(object), load.ranks++,
                          load.on_object[object]++, static_cast<int>(&share - shares_.data()),
                          load.cores.take(object)});
        load.next_object = (object + 1) % load.cores.objects();
        --share.free;
        --wanted_;
    }

    void seat_on_next_object(Share &share) {
        const Load &load = loads_[share.host];
        size_t object = load.next_object;
        while (!load.cores.is_open(object)) { object = (object + 1) % load.cores.objects(); }
        seat(share, object);
    }

    void map_to_slots(const Demand &demand, int64_t later) {
        int64_t free = 0;
        int64_t headroom = 0;
        int64_t coreless = 0;
        for (Share &share : shares_) {
            free += share.free;
            coreless += share.keep_back(slots_with_cores(loads_[share.host]));
            headroom += loads_[share.host].headroom();
        }
        want(demand.ranks ? *demand.ranks : std::max<int64_t>(1, free - coreless - later));

        const int64_t before = demand.hosts.empty() ? std::ssize(seats_) : 0;
        const std::string ranks = count_of(before + wanted_ + later, "rank");
        if (wanted_ + later > free && !may_oversubscribe()) {
            refuse("no room for {} in {}; give more slots, or --oversubscribe", ranks,
                   count_of(before + free, "slot"));
        }
        if (wanted_ > headroom) {
            refuse("no room for {} within max_slots, {} in all", ranks, before + headroom);
        }

        fill_slots();
        for (Share &share : shares_) { share.free += std::exchange(share.coreless, 0); }
        fill_slots();
        oversubscribe();
    }

    [[nodiscard]] int slots_with_cores(const Load &load) const {
        if (!policy_.cores_asked || !load.host->topology) { return max_ranks; }
        return std::max(0, load.host->topology->units(policy_.use_threads) / *policy_.cores_per_rank -
                               load.ranks);
    }

    void fill_slots() {
        if (policy_.span) { return go_round_objects(); }
        for (Share &share : shares_) {
            while (wanted_ > 0 && share.free > 0) { seat_on_next_object(share); }
        }
    }

    /// Calls `visit` for each share in turn, again and again, for as long as it is `open`.
    template <class Open, class Visit> void go_round(Open open, Visit visit) {
        std::vector<Share *> left(shares_.size());
        std::transform(shares_.begin(), shares_.end(), left.begin(),
                       [](Share &share) { return &share; });
        for (int round = 0; wanted_ > 0 && !left.empty(); ++round) {
            std::erase_if(left, [&](const Share *share) { return !open(*share); });
            for (auto share = left.begin(); share != left.end() && wanted_ > 0; ++share) {
                visit(**share, round);
            }
        }
    }

    void go_round_objects() {
        go_round([](const Share &share) { return share.free > 0; },
                 [&](Share &share, int round) {
                     const Load &load = loads_[share.host];
                     for (size_t i = 0; i < load.cores.objects() && wanted_ > 0 && share.free > 0;
                          ++i) {
                         // An object that earlier programs have used waits for the others.
                         if (load.on_object[i] <= round && load.cores.is_open(i)) { seat(share, i); }
                     }
                 });
    }

    void oversubscribe() {
        go_round([&](const Share &share) { return loads_[share.host].headroom() > 0; },
                 [&](Share &share, int round) {
                     const Load &load = loads_[share.host];
                     const int each = policy_.wraps ? load.slots : 1;
                     while (wanted_ > 0 && load.headroom() > 0 &&
                            load.ranks - load.slots < (round + 1) * std::max(each, 1)) {
                         seat_on_next_object(share);
                     }
                 });
    }

    void map_per_object(std::optional<int> ranks) {
        const std::string rule = fmt::format("ppr:{}:{}", policy_.per_object, name_of(policy_.object));
        std::erase_if(shares_, [&](const Share &share) { return loads_[share.host].slots == 0; });
        int64_t room = 0;
        for (const Share &share : shares_) {
            for (const int used : loads_[share.host].on_object) { room += policy_.per_object - used; }
        }
        want(ranks ? *ranks : std::max<int64_t>(1, room));
        if (wanted_ > room) {
            refuse("{} are more than the {} that {} allows", count_of(wanted_, "rank"), room, rule);
        }

        for (Share &share : shares_) {
            const Load &load = loads_[share.host];
            const int limit = load.ranks + (may_oversubscribe() ? load.headroom() : share.free);
            for (size_t object = 0; object < load.cores.objects(); ++object) {
                while (wanted_ > 0 && load.on_object[object] < policy_.per_object) {
                    seat(share, object);
                }
            }
            if (load.ranks > limit) {
                refuse("{} puts {} on {}, which has {}{}", rule, count_of(load.ranks, "rank"),
                       load.host->name, count_of(limit, "slot"),
                       may_oversubscribe() ? " at most" : "; give more slots, or --oversubscribe");
            }
        }
    }

    /// Puts the seats from `first` on into the order of their ranks.
    void number(size_t first) {
        const auto key = [&, ranking = policy_.effective_ranking()](const Seat &seat) {
            const int lap = policy_.wraps ? seat.nth_on_host / std::max(1, loads_[seat.host].slots) : 0;
            switch (ranking) {
            case Ranking::slot: return std::tuple(lap, seat.host_order, seat.nth_on_host);
            case Ranking::node: return std::tuple(seat.nth_on_host, seat.host_order, 0);
            case Ranking::fill: return std::tuple(seat.host_order, seat.object, seat.nth_on_object);
            default: return std::tuple(seat.nth_on_object, seat.host_order, seat.object);
            }
        };
        std::sort(seats_.begin() + static_cast<ptrdiff_t>(first), seats_.end(),
                  [&](const Seat &a, const Seat &b) { return key(a) < key(b); });
    }

    /// How to deal out a host's cores again, now that its ranks are counted: so that each has one for
    /// each of its threads, or of the scheduler's CPUs. Either may be hardware threads.
    [[nodiscard]] std::optional<Policy> fit_threads(const Load &load) const {
        const int granted = policy_.cores_per_rank.value_or(1);
        const bool by_default = policy_.binding == Binding::automatic &&
                                (policy_.object == Level::node || policy_.object <= Level::core);
        const int wanted = std::max(granted, by_default ? policy_.threads : 1);
        if (!load.host->topology || policy_.cores_asked || wanted == 1) { return {}; }
        Policy fit = policy_;
        for (const int each : {wanted, granted > 1 ? granted : wanted}) {
            fit.cores_per_rank = each;
            for (const bool threads : {policy_.use_threads, true}) {
                fit.use_threads = threads;
                if (int64_t{load.ranks} * each <= load.host->topology->units(threads)) { return fit; }
            }
        }
        return fit;
    }

    [[nodiscard]] std::optional<Level> binding(const Cores &cores, const Policy &fit) const {
        if (policy_.binding == Binding::object) { return policy_.bind_to; }
        // A rank stays inside a set of cores that was named.
        const auto unbound = policy_.cpu_set.empty() ? std::nullopt : std::optional(Level::node);
        if (policy_.binding == Binding::none) { return unbound; }

        if (policy_.object != Level::node && fit.cores_per_rank <= 1) {
            const bool overfull = !policy_.hosts_given && policy_.per_object == 0 && cores.shared();
            return overfull ? unbound : policy_.object;
        }
        // The kernel balances ranks that outnumber cores better than a fixed choice can. And two small
        // jobs on a workstation must not pile onto its first cores.
        const bool is_asked = policy_.cores_per_rank > 1 || policy_.object != Level::node;
        if (cores.shared() || !(policy_.hosts_given || is_asked || cores.all_taken())) {
            return unbound;
        }
        return fit.use_threads ? Level::hwthread : std::min(policy_.object, Level::core);
    }

    const HostList &hosts_;
    const Policy &policy_;
    std::vector<Load> loads_;
    std::vector<Seat> seats_;

    // Of the program being mapped.
    uint32_t program_ = 0;
    std::vector<Share> shares_;
    int64_t wanted_ = 0;
};

} // namespace

int slots_of(const Host &host, const Policy &policy) {
    if (!host.slots && !host.topology) {
        refuse("the slots of {0} depend on its cores; give it a count, or --topology {0}=...",
               host.name);
    }
    const int slots =
        host.slots
            ? *host.slots
            : std::max(1, host.topology->units(policy.use_threads) / policy.cores_per_rank.value_or(1));
    return std::min(slots, host.max_slots.value_or(max_ranks));
}

std::vector<Place> place(const HostList &hosts, const std::vector<Demand> &demands,
                         const Policy &policy) {
    Mapper mapper(hosts, policy);
    for (size_t i = 0; i < demands.size(); ++i) {
        mapper.map(demands[i], std::span(demands).subspan(i + 1));
    }
    return mapper.bind();
}

} // namespace weft::run
