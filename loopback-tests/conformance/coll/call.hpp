// One collective call: its buffers, and the answer that one process would have worked out alone.
#pragma once

#include <weft/plugin/coll.h>

#include "coll/job.hpp"

namespace conform {

enum class Algebra {
    sum,     ///< Of 32-bit integers: commutative and exact.
    compose, ///< Of affine maps: not commutative, and 12 bytes long, so that a careless cut shows.
    real,    ///< Sum of doubles, to within rounding.
    tree,    ///< The same, to the bit, grouped as weft_team::reproducible says.
};

struct Case {
    weft_operation operation;
    size_t bytes; ///< Of one rank's part. It is the mean in the v forms, and is rounded to elements.
    int root = 0;
    int root_side = 0;
    Algebra algebra = Algebra::sum;
    bool in_place = false;
    uint64_t variant = 0; ///< Picks the data, alignment and blocks.
};

bool has_root(weft_operation operation);
bool reduces(weft_operation operation);

class Call {
public:
    Call(Job &job, const Group &group, const Case &what);

    /// Blocks if `request` is null.
    void start(weft_request **request);
    void wait(weft_request *request);

    /// Compares both buffers, with all that lies round and between their blocks.
    void check();

    /// This rank's result in a reduction.
    [[nodiscard]] std::string_view result() const;

private:
    /// Blocks between margins. `seen` goes to the library.
    struct Buffer {
        std::string seen;
        std::string wanted;
        std::vector<weft_block> blocks;
        size_t base = 0;

        char *data() { return seen.empty() ? nullptr : &seen[base]; }
        [[nodiscard]] size_t start(size_t block) const { return base + blocks[block].offset; }
    };

    void prepare_movement();
    void prepare_reduction();
    void lay_out(Buffer &buffer, const std::vector<size_t> &lengths, bool scattered) const;
    [[nodiscard]] std::string part(int side, int from, int to) const;
    [[nodiscard]] std::string operand(int side, int from) const;
    [[nodiscard]] std::string fold(int side, int first, int last) const;
    [[nodiscard]] weft_error invoke(weft_request **request);
    void forgive_rounding();
    void compare(const Buffer &buffer, const char *which) const;

    Job &job_;
    const Group &group_;
    Case case_;
    std::string name_;
    bool is_root_;
    bool is_leaf_; ///< It sends to the root or gets from it, as the root of one group does too.
    int peers_;
    int peer_side_;
    Buffer send_;
    Buffer receive_;
    size_t result_size_ = 0;
    std::vector<uint64_t> counts_;
};

} // namespace conform
