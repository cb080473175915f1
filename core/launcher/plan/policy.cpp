#include "plan/policy.hpp"

#include <algorithm>

#include "plan/node_list.hpp"

namespace weft::run {
namespace {

Level parse_level(std::string_view name, std::string_view other_choices) {
    const auto *found =
        std::find(level_names.begin(), level_names.end(), name == "socket" ? "package" : name);
    if (found == level_names.end()) {
        refuse("{} is not one of {}hwthread, core, l1cache, l2cache, l3cache, numa, package, node",
               quote(name), other_choices);
    }
    return static_cast<Level>(found - level_names.begin());
}

} // namespace

void Policy::set_mapping(std::string_view text) {
    const std::string lowered = lower(text);
    auto parts = split(lowered, ":, ");
    if (parts.empty()) { parts.emplace_back(); }

    size_t next = 1;
    per_object = 0;
    span = parts[0] == "node";
    if (parts[0] == "ppr") {
        if (parts.size() < 3) { refuse("expected ppr:N:OBJECT, found {}", quote(text)); }
        per_object = static_cast<int>(number(parts[1], "the N of ppr:N", 1, max_ranks));
        object = parse_level(parts[2], "");
        next = 3;
    } else {
        object = parts[0] == "slot" ? Level::node : parse_level(parts[0], "slot, ppr:N:OBJECT, ");
    }

    for (; next < parts.size(); ++next) {
        if (parts[next] == "span" && per_object == 0) {
            span = true;
        } else if (parts[next] == "oversubscribe") {
            oversubscribe = true;
        } else if (parts[next].starts_with("pe=")) {
            cores_per_rank = number(parts[next].substr(3), "PE", 1, max_cpus);
        } else {
            refuse("{} is not one of the modifiers PE=n, oversubscribe and, without ppr, span",
                   quote(parts[next]));
        }
    }
}

void Policy::set_per_node(int ranks) {
    if (object != Level::node || per_object > 0) {
        refuse("-N goes only with --map-by slot or node; use --map-by ppr:N:{} alone", name_of(object));
    }
    ranking = effective_ranking();
    span = false;
    per_object = ranks;
}

void Policy::set_ranking(std::string_view text) {
    constexpr std::array<std::string_view, 4> names = {"slot", "node", "fill", "span"};
    const auto *found = std::find(names.begin(), names.end(), lower(text));
    if (found == names.end()) { refuse("{} is not one of slot, node, fill, span", quote(text)); }
    ranking = static_cast<Ranking>(found - names.begin());
}

void Policy::set_binding(std::string_view text) {
    const std::string name = lower(text);
    binding = name == "none" ? Binding::none : Binding::object;
    if (binding == Binding::object) { bind_to = parse_level(name, "none, "); }
}

Ranking Policy::effective_ranking() const {
    if (ranking) { return *ranking; }
    if (per_object > 0) { return Ranking::slot; }
    if (object == Level::node) { return span ? Ranking::node : Ranking::slot; }
    return span ? Ranking::span : Ranking::fill;
}

} // namespace weft::run
