#include "plan/topology.hpp"

#include <algorithm>

namespace weft::run {

std::vector<std::vector<const Cpu *>> Topology::objects(Level level) const {
    std::vector<std::vector<const Cpu *>> found;
    std::map<int, size_t> places;
    for (const Cpu &cpu : cpus) {
        if (!cpu.granted) { continue; }
        const auto [place, is_new] = places.try_emplace(cpu.in(level), found.size());
        if (is_new) { found.emplace_back(); }
        found[place->second].push_back(&cpu);
    }
    return found;
}

std::string Topology::draw(const std::vector<int> &mask) const {
    std::string picture = "[";
    const Cpu *previous = cpus.data();
    for (const Cpu &cpu : cpus) {
        if (cpu.in(Level::package) != previous->in(Level::package)) {
            picture += "][";
        } else if (cpu.in(Level::core) != previous->in(Level::core)) {
            picture += '/';
        }
        picture += std::binary_search(mask.begin(), mask.end(), cpu.id) ? 'B' : '.';
        previous = &cpu;
    }
    return picture + ']';
}

Words Topology::encode() const {
    Words words = {real ? "real" : "simulated"};
    for (const Cpu &cpu : cpus) {
        words.push_back(fmt::format("{} {:d} {}", cpu.id, cpu.granted, cpu.speed));
        for (const int object : cpu.objects) { words.back() += fmt::format(" {}", object); }
    }
    return words;
}

Topology Topology::decode(const Words &words) {
    Topology topology;
    for (size_t i = 1; i < words.size(); ++i) {
        const auto fields = split(words[i], " ");
        if (fields.size() != 3 + level_names.size()) { refuse("a malformed CPU, {}", quote(words[i])); }
        auto next = [field = fields.begin()](int least) mutable {
            return static_cast<int>(number(*field++, "a CPU's field", least, max_cpus - 1));
        };
        Cpu cpu{.id = next(0), .granted = next(0) != 0, .speed = next(0)};
        for (int &object : cpu.objects) { object = next(-1); }
        topology.cpus.push_back(cpu);
    }
    if (topology.cores() == 0) { refuse("a topology without a usable core"); }
    topology.real = words[0] == "real";
    return topology;
}

} // namespace weft::run
