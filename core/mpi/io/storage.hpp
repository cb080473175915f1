// The system's side of a file. Failures get their MPI class, with the path and the system's reason.
#pragma once

#include "base/error.hpp"

#include <string>

namespace weft::mpi {

/// Without a prefix such as "ufs:", with which other MPIs are told the kind of file system.
std::string plain_path(const char *name);

[[noreturn]] void fail_system(int error, const char *verb, const std::string &path);

class Storage {
public:
    std::string path;
    bool is_local =
        false; ///< Its file system is this host's own, so a request costs only a system call.

    Storage() = default;
    Storage(const Storage &) = delete;
    ~Storage();

    void open(int flags);
    void close();
    bool is_open() const { return fd_ >= 0; }

    int64_t size() const;
    void resize(int64_t size) const;
    void allocate(int64_t size) const;
    void sync() const;

    /// Returns less than `size` only at the end of the file.
    int64_t read(char *data, int64_t size, int64_t offset) const;
    void write(const char *data, int64_t size, int64_t offset) const;

private:
    int fd_ = -1;
};

} // namespace weft::mpi
