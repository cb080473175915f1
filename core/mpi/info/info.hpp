#pragma once

#include "base/object.hpp"

#include <string>

namespace weft::mpi {

/// Keys and values, in the order in which the keys were first set.
struct Hints {
    std::vector<std::pair<std::string, std::string>> entries;

    const char *get(std::string_view key) const; ///< Null if absent.
    void set(const std::string &key, const std::string &value);

    /// A copy of an info argument, which may be MPI_INFO_NULL.
    static Hints of(MPI_Info info);

    MPI_Info hand_out() const;
};

} // namespace weft::mpi
