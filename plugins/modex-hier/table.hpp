// What all ranks put before one fence. A leader makes it, and its host's ranks map the same copy.
#pragma once

#include <optional>
#include <string>
#include <weft/kit/shared_memory.hpp>

namespace weft::hier {

class Table {
public:
    Table(std::string_view contributions, uint32_t ranks);

    /// From another's `share`.
    explicit Table(const kit::Fd &file);

    /// Moves it to a file that none can change. There is none if memory cannot be shared.
    kit::Fd share();

    [[nodiscard]] std::optional<std::string_view> find(uint32_t rank, std::string_view key) const;

private:
    [[nodiscard]] std::string_view bytes() const;

    /// For each rank, where its contribution starts, or 0. Those follow.
    std::string own_;
    kit::Mapping shared_;
};

} // namespace weft::hier
