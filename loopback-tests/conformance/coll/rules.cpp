// The rules of coll.h. Each is one job on one host and one on three, cut into communicators.
#include <unistd.h>

#include <numeric>

#include "base/text.hpp"
#include "coll/attach.hpp"
#include "coll/call.hpp"
#include "coll/operations.hpp"
#include "plugins/catalog.hpp"
#include "rule.hpp"

namespace conform {
namespace {

using Hosts = Job::Hosts;
constexpr int job_size = host_of_rank.size();

/// Sizes 1 to 9. On three hosts they are also blocked, cyclic, uneven and permuted.
std::vector<Members> every_size(Hosts hosts) {
    if (hosts == Hosts::three) {
        return {{{0, 5}},
                {{0, 5, 1}},
                {{0, 1, 5, 6}},
                {{7, 0, 5, 1, 6}},
                {{0, 1, 2, 3, 5, 6}},
                {{5, 7, 0, 1, 2, 3, 4}},
                {{0, 5, 7, 1, 6, 8, 2, 3}},
                {{0, 1, 2, 3, 4, 5, 6, 7, 8}}};
    }
    std::vector<Members> lists(job_size);
    for (int size = 1; size <= job_size; ++size) {
        lists[size - 1].first.resize(size);
        std::iota(lists[size - 1].first.begin(), lists[size - 1].first.end(), 0);
    }
    return lists;
}

/// The groups have unequal sizes, and on three hosts both span several.
std::vector<Members> intercommunicators() {
    return {{{0}, {5}}, {{1}, {0, 5, 7}}, {{5, 0}, {1, 6}}, {{0, 5, 1, 7, 2}, {3, 6, 8}}};
}

/// Three or four communicators, for rules that do not turn on the size.
std::vector<Members> some_sizes(Hosts hosts) {
    const std::vector<Members> all = every_size(hosts);
    const size_t pair = hosts == Hosts::one ? 1 : 0;
    return {all[pair], all[pair + 2], all[pair + 5], intercommunicators()[2]};
}

/// Makes calls on one communicator, each with data of its own.
class Caller {
public:
    Caller(Job &own, const Group &members) : job(own), group(members) {}

    /// What the plugin offers here, or with `all` whatever the communicator has.
    [[nodiscard]] std::vector<weft_operation> operations(bool all = false) const {
        const std::vector<std::string> &chosen = job.rank.options.operations;
        std::vector<weft_operation> found;
        for (int number = 0; number < (group.remote != 0 ? WEFT_COLL_SCAN : WEFT_COLL_EXSCAN + 1);
             ++number) {
            const bool wanted =
                chosen.empty() || std::count(chosen.begin(), chosen.end(), operation_names[number]) > 0;
            if (wanted && (all || (group.offers & WEFT_OFFER(number)) != 0)) {
                found.push_back(static_cast<weft_operation>(number));
            }
        }
        return found;
    }

    [[nodiscard]] int members() const { return group.size + group.remote; }

    [[nodiscard]] int size_of_side(int side) const {
        return side == group.side ? group.size : group.remote;
    }

    /// A case whose root moves on with each call. Long ones that grow with the ranks are cut down.
    Case next(weft_operation operation, size_t bytes, Algebra algebra = Algebra::sum) {
        const uint64_t variant = mix(++calls_, members());
        const int side = group.remote != 0 ? static_cast<int>(variant % 2) : 0;
        if (bytes > 20'000 && !reduces(operation) && operation != WEFT_COLL_BCAST) {
            bytes /= members();
        }
        const auto root = static_cast<int>((variant >> 8) % size_of_side(side));
        return {operation, bytes, root, side, algebra, false, variant};
    }

    void run(const Case &what) {
        if (what.operation == WEFT_COLL_BARRIER) { return hold_barrier(what); }
        Call call(job, group, what);
        call.start(nullptr);
        call.check();
    }

    Job &job;
    const Group &group;

private:
    /// Each peer tells the root when it has left the barrier, which none may before the root enters.
    void hold_barrier(const Case &what) {
        const bool late = group.rank == what.root && group.side == what.root_side;
        const int witnesses = group.remote != 0 ? group.remote : group.size - 1;
        for (int turn = 0; late && turn < 3; ++turn) {
            int found = 0;
            usleep(200);
            weft_probe(group.comm, WEFT_ANY_SOURCE, calls_, &found, nullptr, nullptr);
            job.rank.require(found == 0, "a barrier among " + group.name + " to wait for all",
                             "a rank that left early");
        }
        Call(job, group, what).start(nullptr);
        for (int i = 0; late && i < witnesses; ++i) {
            job.require_success(weft_recv(group.comm, WEFT_ANY_SOURCE, calls_, nullptr, 0, nullptr),
                                "a receive");
        }
        if (!late && (group.remote == 0 || group.side != what.root_side)) {
            job.require_success(weft_send(group.comm, what.root, calls_, nullptr, 0), "a send");
        }
    }

    int calls_ = 0;
};

using Body = void (*)(Caller &, weft_operation);

void sweep(Job &job, const std::vector<Members> &lists, Body body, bool all_operations = false) {
    for (const Members &members : lists) {
        job.on(members, [&](const Group &group) {
            Caller caller(job, group);
            for (const weft_operation operation : caller.operations(all_operations)) {
                body(caller, operation);
            }
        });
    }
}

/// A rule's first trial is on one host, and its second on three.
Hosts hosts_of(const Rank &rank) { return rank.trial == 0 ? Hosts::one : Hosts::three; }

template <Body body, std::vector<Members> (*lists)(Hosts) = every_size> void on_each(Rank &rank) {
    Job job(rank, hosts_of(rank));
    sweep(job, lists(hosts_of(rank)), body);
    job.finish();
}

void every_length(Caller &caller, weft_operation operation) {
    for (const size_t bytes : {0, 1, 30, 1000, 5003, 40'001}) {
        caller.run(caller.next(operation, bytes));
    }
    if (caller.members() % 5 <= 2) { caller.run(caller.next(operation, 600'007)); }
}

void every_root(Caller &caller, weft_operation operation) {
    for (int side = 0; side < 2 && (has_root(operation) || operation == WEFT_COLL_BARRIER); ++side) {
        for (int root = 0; root < caller.size_of_side(side); ++root) {
            Case what = caller.next(operation, (root + caller.members()) % 3 == 0 ? 9001 : 20);
            what.root = root;
            what.root_side = side;
            caller.run(what);
        }
    }
}

void in_place(Caller &caller, weft_operation operation) {
    if (operation == WEFT_COLL_BARRIER || operation == WEFT_COLL_BCAST) { return; }
    for (const size_t bytes : {20, 5003, caller.members() % 3 == 2 ? 300'007 : 40'001}) {
        Case what = caller.next(operation, bytes, bytes == 5003 ? Algebra::compose : Algebra::sum);
        what.in_place = true;
        caller.run(what);
    }
}

void in_order(Caller &caller, weft_operation operation) {
    if (!reduces(operation)) { return; }
    for (const size_t bytes : {1, 100, 5003, caller.members() % 4 == 3 ? 300'007 : 40'001}) {
        caller.run(caller.next(operation, bytes, Algebra::compose));
    }
}

void odd_lengths(Caller &caller, weft_operation operation) {
    if (operation == WEFT_COLL_BARRIER) { return; }
    for (const size_t bytes : {0, 3, 13, 61, 1025, 32'769}) {
        caller.run(caller.next(operation, bytes));
    }
}

void short_and_long(Caller &caller, weft_operation operation) {
    caller.run(caller.next(operation, 24));
    caller.run(caller.next(operation, 30'011));
    if (reduces(operation)) { caller.run(caller.next(operation, 2000, Algebra::compose)); }
}

void all_of_inter(Caller &caller, weft_operation operation) {
    for (const Body body : {every_length, every_root, in_order}) { body(caller, operation); }
}

void bitwise(Caller &caller, weft_operation operation) {
    Job &job = caller.job;
    const Group &group = caller.group;
    for (const size_t bytes : {400, 40'001}) {
        if (!reduces(operation)) { return; }
        const Case what = caller.next(operation, bytes, Algebra::real);
        const std::string name =
            fmt::format("{} of {} bytes among {}", operation_names[operation], bytes, group.name);
        std::string first;
        for (int round = 0; round < 2; ++round) {
            Call call(job, group, what);
            usleep(300 * (round == 0 ? group.rank : group.size - group.rank));
            call.start(nullptr);
            call.check();
            if (round == 0) { first = call.result(); }
            job.rank.require(call.result() == first, "the same bits from a repeated " + name, "others");
        }
        if (operation != WEFT_COLL_ALLREDUCE || group.remote != 0) { continue; }
        std::string neighbours(first.size(), '\0');
        weft_request *request = nullptr;
        weft_isend(group.comm, (group.rank + 1) % group.size, 0, first.data(), first.size(), &request);
        weft_recv(group.comm, WEFT_ANY_SOURCE, 0, neighbours.data(), neighbours.size(), nullptr);
        job.require_success(weft_wait(&request, nullptr), "a send");
        job.rank.require(neighbours == first, "the same bits on all ranks from " + name, "others");
    }
}

void reproducibly(Caller &caller, weft_operation operation) {
    if (!reduces(operation)) { return; }
    if (operation != WEFT_COLL_SCAN && operation != WEFT_COLL_EXSCAN) {
        for (const size_t bytes : {400, 5003, 70'001}) {
            caller.run(caller.next(operation, bytes, Algebra::tree));
        }
        return;
    }
    // A scan may group as it likes, but alike for any length.
    Case what = caller.next(operation, 400, Algebra::real);
    Call brief(caller.job, caller.group, what);
    what.bytes = 70'001;
    Call lengthy(caller.job, caller.group, what);
    for (Call *call : {&brief, &lengthy}) {
        call->start(nullptr);
        call->check();
    }
    caller.job.rank.require(lengthy.result().starts_with(brief.result()),
                            "a scan's bits not to depend on its length, among " + caller.group.name,
                            "others");
}

/// Each member starts only when the one before it has, so a `start` that waits never returns.
void in_a_chain(Caller &caller, weft_operation operation) {
    const Group &group = caller.group;
    for (const int way : {1, -1}) {
        // The sides of an intercommunicator take turns through their first members.
        const bool inter = group.remote != 0;
        const bool leads = (group.side == 0) == (way == 1);
        const int before = !inter ? group.rank - way : group.rank == 0 && !leads ? 0 : -1;
        const int after = !inter ? group.rank + way : group.rank == 0 && leads ? 0 : -1;

        Call first(caller.job, group, caller.next(operation, way == 1 ? 20 : 70'001));
        Call second(caller.job, group, caller.next(operation, 100));
        std::array<weft_request *, 2> requests{};
        caller.job.rank.stop_watching();
        if (before >= 0 && before < group.size) {
            weft_recv(group.comm, before, 0, nullptr, 0, nullptr);
        }
        first.start(requests.data());
        second.start(&requests[1]);
        if (after >= 0 && after < group.size) { weft_send(group.comm, after, 0, nullptr, 0); }
        second.wait(requests[1]);
        first.wait(requests[0]);
        first.check();
        second.check();
    }
}

/// The others are asleep when the late member comes, and no message follows that could wake them.
void with_a_latecomer(Caller &caller, weft_operation operation) {
    for (const size_t bytes : {20, 20, 300'007}) {
        const Case what = caller.next(operation, bytes);
        Call call(caller.job, caller.group, what);
        if (caller.group.rank == static_cast<int>((what.variant >> 32) % caller.group.size)) {
            usleep(5000);
        }
        call.start(nullptr);
        call.check();
    }
}

void across_threads(Caller &caller, weft_operation operation) {
    for (const size_t bytes : {20, 300'007}) {
        Call call(caller.job, caller.group, caller.next(operation, bytes));
        weft_request *request = nullptr;
        on_a_new_thread([&] { call.start(&request); });
        on_a_new_thread([&] { call.wait(request); });
        call.check();
    }
}

std::vector<Members> only_inter(Hosts /*hosts*/) { return intercommunicators(); }

void check_layouts(Rank &rank) {
    std::vector<Members> lists{
        {{0, 5, 7}}, {{5, 0, 1, 2, 3, 4, 7}}, {{0, 5, 1, 6}}, {{8, 7, 6, 5, 4, 3, 2, 1, 0}}};
    for (size_t size = 4; size <= job_size; ++size) {
        std::vector<int> ranks = every_size(Hosts::one).back().first;
        const auto place = [&](int member) { return mix(rank.options.seed, size, member); };
        std::sort(ranks.begin(), ranks.end(), [&](int a, int b) { return place(a) < place(b); });
        ranks.resize(size);
        lists.push_back({ranks});
    }
    lists.push_back(intercommunicators().back());
    Job job(rank, Hosts::three);
    sweep(job, lists, short_and_long);
    job.finish();
}

/// The plugin comes first in trial 0. In each later one, another plugin is raised above it.
constexpr size_t mixtures = 5;

void check_mixture(Rank &rank) {
    Job job(rank, Hosts::three, [&] {
        setenv("WEFT_COLL", ",", 1); // An empty list, which unlike "" overrides the site's.
        const weft::Settings settings(library_folder());
        weft::Catalog catalog(settings, weft::Catalog::Purpose::job);
        std::vector<weft::Plugin *> others = catalog.usable(WEFT_KIND_COLL);
        const std::string own = rank.library().descriptor().name;
        std::erase_if(others, [&](const weft::Plugin *plugin) { return plugin->name == own; });
        const auto set_priority = [](const std::string &name, size_t priority) {
            setenv((weft::variable_prefix("coll", name) + "PRIORITY").c_str(),
                   std::to_string(priority).c_str(), 1);
        };
        if (rank.trial == 0 || others.empty()) { return; }
        const weft::Plugin &raised = *others[(rank.trial - 1) % others.size()];
        // A baseline plugin takes every call, so it is raised only as far as second.
        const bool baseline = (raised.library->descriptor().flags & WEFT_PLUGIN_BASELINE) != 0;
        set_priority(own, 999);
        set_priority(raised.name, baseline ? 998 : 1000);
    });
    sweep(job, {{{0, 1, 2}}, {{0, 1, 5, 6}}, {{7, 0, 5, 1, 6}}, intercommunicators()[2]},
          short_and_long, true);
    job.finish();
}

void check_reproducible(Rank &rank) {
    Job job(rank, hosts_of(rank), [] { setenv("WEFT_COLL_REPRODUCIBLE", "1", 1); });
    sweep(job, every_size(hosts_of(rank)), reproducibly);
    sweep(job, intercommunicators(), reproducibly);
    job.finish();
}

void check_coll_wake(Rank &rank) {
    if (rank.library().ops<weft_coll_ops>().arm == nullptr) { rank.not_offered("`arm`"); }
    Job job(rank, hosts_of(rank), [] {
        setenv("WEFT_SPIN_MICROSECONDS", "0", 1);
        setenv("WEFT_YIELD_MICROSECONDS", "0", 1);
    });
    sweep(job, some_sizes(hosts_of(rank)), with_a_latecomer);
    job.finish();
}

void exercise_coll(Rank &rank, const std::function<void()> &while_open) {
    Job job(rank, Hosts::one);
    {
        const Suspicion ordinary_use(rank, "C-RESULT");
        sweep(job, {{{0, 1, 2}}, {{0}, {1, 2}}}, short_and_long);
    }
    while_open();
    job.require_success(weft_finalize(), "weft_finalize");
}

void check_coll_threads(Rank &rank) {
    Job job(rank, Hosts::one);
    sweep(job, {{{0, 1, 2}}, {{0}, {1, 2}}}, across_threads);
    job.finish();
}

} // namespace

const Kind &coll_kind() {
    const auto jobs = [](void (*play)(Rank &)) {
        return std::vector<Trial>{{play, Start::one_host, job_size},
                                  {play, Start::three_hosts, job_size}};
    };
    static const Kind kind{
        .survey = {survey_coll},
        .reasons = {check_coll_reasons},
        .ordinary = {nullptr, Start::one_host, 3},
        .exercise = exercise_coll,
        .repeated = {nullptr},
        .cycle = reopen_coll,
        .threads = {check_coll_threads, Start::one_host, 3},
        .rules = {
            {"C-AGREE", "all members make the same offers", {{check_agreement}}},
            {"C-RESULT", "each operation gives the serial answer", jobs(on_each<every_length>)},
            {"C-ROOTS", "any rank can be the root", jobs(on_each<every_root>)},
            {"C-IN-PLACE", "operations work in place", jobs(on_each<in_place>)},
            {"C-ORDER", "a non-commutative operator is applied in rank order", jobs(on_each<in_order>)},
            {"C-BOUNDS", "only the result is written", jobs(on_each<odd_lengths, some_sizes>)},
            {"C-LAYOUT",
             "hosts may be uneven and interleaved",
             {{check_layouts, Start::three_hosts, job_size}}},
            {"C-MIXED", "any plugin may serve a nested call",
             std::vector<Trial>(mixtures, {check_mixture, Start::three_hosts, job_size})},
            {"C-INTER", "operations work on intercommunicators",
             jobs(on_each<all_of_inter, only_inter>)},
            {"C-BITWISE", "all ranks and runs get the same bits", jobs(on_each<bitwise>)},
            {"C-REPRODUCIBLE", "reproducible sums are grouped as the fixed tree",
             jobs(check_reproducible)},
            {"C-NONBLOCKING", "start never waits", jobs(on_each<in_a_chain, some_sizes>)},
            {"C-WAKE", "the rank that brings work wakes a sleeper", jobs(check_coll_wake)},
        }};
    return kind;
}

} // namespace conform
