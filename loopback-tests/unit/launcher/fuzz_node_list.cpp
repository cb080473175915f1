#include "fuzz.hpp"
#include "plan/allocation.hpp"

void parse(std::string_view input) {
    using namespace weft::run;
    const size_t bar = input.find('|');
    const std::string nodes(input.substr(0, bar));
    if (input.starts_with(' ')) {
        read_allocation({{"LSB_MCPU_HOSTS", nodes}});
    } else if (bar == input.npos) {
        parse_host_list(nodes, BareName::one_slot);
    } else {
        read_allocation({{"SLURM_JOB_NODELIST", nodes},
                         {"SLURM_TASKS_PER_NODE", std::string(input.substr(bar + 1))}});
    }
}
