// Which of a host's interfaces to offer, in which order, and which of them make rails.
#pragma once

#include <string_view>
#include <vector>

#include "ip.hpp"

namespace weft::tcp {

/// One address of an interface.
struct Interface {
    std::string name;
    Cidr cidr;
    bool up = true;
    bool carrier = true;
    bool bridge = false;
    uint64_t speed = 0; // Bytes a second, or 0 if unknown.
};

/// A user's list of interface names, which may have wildcards, and of subnets.
class InterfaceList {
public:
    /// Throws std::invalid_argument, which names `setting`.
    InterfaceList(std::string_view setting, std::string_view text);

    [[nodiscard]] bool empty() const { return words_.empty(); }

    /// The index of the first entry that matches.
    [[nodiscard]] std::optional<size_t> find(const Interface &interface) const;

private:
    std::vector<std::string> words_;
};

/// The addresses worth offering to other hosts, best first. Throws std::invalid_argument if `include`
/// has entries and none matches.
std::vector<Interface> rank(std::span<const Interface> all, const InterfaceList &include,
                            const InterfaceList &exclude);

/// As many of the ranked addresses as fit in an Address, and always one of each family.
std::vector<Cidr> shortlist(std::span<const Interface> ranked);

/// The interfaces that can carry bulk data beside the best one.
std::vector<Interface> further_rails(std::span<const Interface> ranked);

} // namespace weft::tcp
