// This process's place in the job, and how the other ranks find rank 0.
#pragma once

#include <chrono>

#include "key.hpp"

namespace weft::hier {

struct Options {
    std::string rank;
    std::string size;
    std::string root;
    std::string key;
    std::string directory;
    std::chrono::seconds timeout;
    uint32_t fanout;
};

/// What a rank needs in order to dial rank 0.
struct Meeting {
    Key key;
    std::string addresses; ///< Empty in a job on one host.
};

/// What the options leave open, the key or the address, rank 0 tells through a private file.
class Rendezvous {
public:
    /// Declines unless the options or srun give a place.
    Rendezvous(const weft_host &host, const Options &options);
    Rendezvous(const Rendezvous &) = delete;
    ~Rendezvous() { withdraw(); }

    uint32_t rank = 0;
    uint32_t ranks = 0;
    std::string job;
    bool one_host = false;
    uint16_t port = 0; ///< Rank 0's, or 0 for any.

    /// The abstract name of the listener of this host's "root" or "leader".
    [[nodiscard]] std::string socket_name(const Key &key, std::string_view role) const;

    /// Without a file, nothing that `find` gives can be out of date.
    [[nodiscard]] bool fixed() const { return file_.empty(); }

    // For rank 0.
    [[nodiscard]] Key key() const { return {host_, secret_}; }
    void announce(const std::string &addresses);
    void withdraw();

    /// For the others. It may give what a killed job left, so ask again after a failure.
    std::optional<Meeting> find(std::string &problem) const;

private:
    void take_place_from_options(const Options &options);
    void take_place_from_slurm(bool requested);
    void take_root(const std::string &root);

    const weft_host &host_;
    std::string secret_;
    bool secret_given_;
    std::string root_;
    std::string directory_;
    std::string file_;
    bool announced_ = false;
};

} // namespace weft::hier
