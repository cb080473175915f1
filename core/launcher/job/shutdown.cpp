#include "job/shutdown.hpp"

#include <csignal>

namespace weft::run {

void Shutdown::escalate(int signal) {
    sent_.insert(signal);
    agents_.signal_all(signal);
    agents_.signal_all(SIGCONT); // A stopped rank would not act on it.
    next_step_.set(grace, [this, signal] {
        if (signal == SIGKILL) {
            agents_.cut_off("its ranks did not end");
        } else {
            escalate(signal == SIGTERM ? SIGKILL : SIGTERM);
        }
    });
}

} // namespace weft::run
