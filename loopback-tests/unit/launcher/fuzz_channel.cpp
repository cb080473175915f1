#include "fuzz.hpp"
#include "io/channel.hpp"
#include "plan/placement.hpp"

void parse(std::string_view input) {
    using namespace weft::run;
    Decoder decoder;
    decoder.add(input.substr(0, 5));
    for (const Message &message : decoder.add(input.substr(std::min<size_t>(5, input.size())))) {
        if (input.find(message.encode()) == input.npos) { abort(); }
        if (message.kind == Kind::program) { Program::decode(message.words()); }
        if (message.kind == Kind::start) { Start::decode(message.words()); }
        if (message.kind == Kind::topology) {
            const auto topology = std::make_shared<Topology>(Topology::decode(message.words()));
            HostList hosts;
            hosts.add({.name = "a", .topology = topology});
            const Policy policy{.object = static_cast<Level>(message.process % level_names.size())};
            if (topology->draw(place(hosts, {{}}, policy).at(0).cpus).empty()) { abort(); }
        }
    }
}
