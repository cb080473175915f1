// A datagram socket through which ranks of one host wake each other and pass shared memory.
#pragma once

#include <cstdint>
#include <map>
#include <weft/kit/fd.hpp>

#include "peers/card.hpp"
#include "progress/engine.hpp"

namespace weft {

class Bell {
public:
    Bell(Engine &engine, const Card &own) : engine_(engine), own_(own) {}

    /// Only those who have the card can tell it beforehand.
    static uint64_t name_on(const Card &card);

    /// The number that names this process's bell, or 0 if it cannot have one.
    uint64_t open();
    void close();

    /// Wakes a process, and hands it `file` under `cookie` if there is one. False if it could not.
    bool ring(uint64_t bell, uint64_t cookie = 0, int file = -1);

    /// Anyone on the host can ring, so a file is kept only if its cookie is expected.
    void expect_file(uint64_t cookie);
    kit::Fd collect_file(uint64_t cookie);

    /// Reads the rings that have come.
    void answer();

private:
    Engine &engine_;
    const Card &own_;
    kit::Fd socket_;
    uint64_t name_ = 0;
    std::map<uint64_t, kit::Fd> expected_files_;
};

} // namespace weft
