#include "plan/policy.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "plan/node_list.hpp"

namespace weft::run {
namespace {

Level parse_level(std::string_view name, std::string_view other_choices) {
    const std::map<std::string_view, std::string_view> synonyms = {
        {"socket", "package"}, {"board", "node"}, {"thread", "hwthread"},
        {"l1", "l1cache"},     {"l2", "l2cache"}, {"l3", "l3cache"}};
    const auto *found =
        std::ranges::find(level_names, synonyms.contains(name) ? synonyms.at(name) : name);
    if (found == level_names.end()) {
        refuse("{} is not one of {}hwthread, core, l1cache, l2cache, l3cache, numa, package, node",
               quote(name), other_choices);
    }
    return static_cast<Level>(found - level_names.begin());
}

} // namespace

void Policy::set_mapping(std::string_view text) {
    // These values may have the separators in them.
    for (const std::string_view key : {"file=", "pe-list="}) {
        const size_t start = lower(text).find(key);
        if (start == text.npos) { continue; }
        const size_t end = std::min(text.find(':', start), text.size());
        const std::string_view value = text.substr(start + key.size(), end - start - key.size());
        set_mapping(fmt::format("{}:{}", text.substr(0, start), text.substr(end)));
        if (key == "file=") {
            rankfile = value;
        } else {
            cpu_set = parse_list(value, max_cpus);
        }
        return;
    }

    const std::string lowered = lower(text);
    auto parts = split(lowered, ":, ");
    size_t next = lowered.starts_with(':') ? 0 : 1;
    if (parts.empty()) { parts.assign(next, ""); }
    if (next == 1) {
        per_object = 0;
        object = Level::node;
        span = lists("node rr", parts[0]);
        sequential = parts[0] == "seq";
        if (parts[0] == "ppr") {
            if (parts.size() < 3) { refuse("expected ppr:N:OBJECT, found {}", quote(text)); }
            per_object = static_cast<int>(number(parts[1], "the N of ppr:N", 1, max_ranks));
            object = parse_level(parts[2], "");
            next = 3;
        } else if (!lists("slot seq rankfile rr none", parts[0])) {
            object = parse_level(parts[0], "slot, seq, ppr:N:OBJECT, ");
        }
    }
    for (; next < parts.size(); ++next) { set_mapping_modifier(parts[next]); }
}

void Policy::set_mapping_modifier(std::string_view modifier) {
    if (modifier == "span" && per_object == 0) {
        span = true;
    } else if (lists("oversubscribe nooversubscribe", modifier)) {
        oversubscribe = modifier == "oversubscribe";
    } else if (lists("hwtcpus corecpus", modifier)) {
        use_threads = modifier == "hwtcpus";
    } else if (modifier == "nolocal") {
        no_local = true;
    } else if (modifier.starts_with("pe=") || (to_number(modifier) && object <= Level::core)) {
        // The second is Hydra's core:N.
        cores_per_rank = number(modifier.substr(modifier.find('=') + 1), "PE", 1, max_cpus);
        cores_asked = cores_per_rank > 1;
    } else if (!lists("inherit noinherit ordered", modifier)) {
        refuse("{} is not one of the modifiers PE=n, oversubscribe, hwtcpus, nolocal and, without ppr, "
               "span",
               quote(modifier));
    }
}

void Policy::conclude() {
    wraps &= !oversubscribe;
    const bool lists_ranks = sequential || !rankfile.empty();
    if (per_node == 0 && per_object == 0 && !lists_ranks) { per_node = default_per_node; }
    if (per_node == 0) { return; }
    if (per_object > 0) {
        refuse("-N does not go with ppr; use --map-by ppr:N:{} alone", name_of(object));
    }
    if (lists_ranks) { refuse("-N does not go with a file that lists the ranks"); }
    if (object != Level::node || (wraps && !span)) { return; }
    ranking = effective_ranking();
    span = false;
    per_object = std::exchange(per_node, 0);
}

void Policy::set_ranking(std::string_view text) {
    constexpr std::array<std::string_view, 4> names = {"slot", "node", "fill", "span"};
    const std::string name = lower(text);
    const auto *found = std::ranges::find(names, lists("core hwthread", name) ? "fill" : name);
    if (found == names.end()) { refuse("{} is not one of slot, node, fill, span", quote(text)); }
    ranking = static_cast<Ranking>(found - names.begin());
}

void Policy::set_binding(std::string_view text) {
    const std::string lowered = lower(text);
    auto parts = split(lowered, ":, ");
    if (parts.empty()) { parts.emplace_back(); }
    if (parts[0] == "user") { refuse("use --cpu-set or --rankfile to name CPUs"); }
    binding = parts[0] == "none" ? Binding::none : Binding::object;
    if (binding == Binding::object) {
        bind_to = lists("rr cpu-list", parts[0]) ? Level::core : parse_level(parts[0], "none, ");
    }
    for (const std::string_view modifier : std::span(parts).subspan(1)) {
        if (modifier.starts_with("overload")) {
            overload_allowed = true;
        } else if (modifier == "if-supported") {
            may_stay_unbound = true;
        } else if (to_number(modifier) && bind_to <= Level::core) {
            use_threads = bind_to == Level::hwthread;
            set_mapping_modifier(fmt::format("pe={}", modifier));
        } else if (!lists("no-overload ordered report", modifier)) {
            refuse("{} is not one of the modifiers overload-allowed and if-supported", quote(modifier));
        }
    }
}

Ranking Policy::effective_ranking() const {
    if (ranking) { return *ranking; }
    if (per_object > 0) { return Ranking::slot; }
    if (object == Level::node) { return span ? Ranking::node : Ranking::slot; }
    return span ? Ranking::span : Ranking::fill;
}

} // namespace weft::run
