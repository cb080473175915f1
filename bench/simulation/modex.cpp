// Gives simulated ranks each other's cards, and counts them.
#include <weft/kit/modex.hpp>

#include "cluster.hpp"

namespace {

using namespace weft::simulation;

Meeting fences;

class Store {
public:
    Store(const weft_host & /*host*/, weft_job_info &info) {
        info.name = "simulation";
        info.rank = self().number;
        info.ranks = static_cast<uint32_t>(hosts().size());
        info.hosts = hosts().data();
        info.fd = -1;
    }

    static void put(const char * /*key*/, weft_bytes value) {
        self().card.assign(static_cast<const char *>(value.data), value.size);
    }
    void fence() { ticket_ = fences.enter(); }
    [[nodiscard]] bool progress() const { return fences.has_passed(ticket_); }

    static const std::string *get(uint32_t number, const char * /*key*/) {
        self().counts.cards += 1;
        return &rank(number).card;
    }

private:
    uint64_t ticket_ = 0;
};

} // namespace

const weft_plugin weft_plugin_v1 = weft::kit::modex<Store>({.name = "simulated", .version = "1.0.0"});
