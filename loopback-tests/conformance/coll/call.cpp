#include "coll/call.hpp"

#include <bit>
#include <cmath>

#include "coll/operations.hpp"

namespace conform {
namespace {

/// x -> scale * x + shift. `steps` counts the maps that went into it.
struct Affine {
    uint32_t scale;
    uint32_t shift;
    uint32_t steps;
};

Affine then(Affine a, Affine b) {
    return {a.scale * b.scale, a.shift * b.scale + b.shift, a.steps + b.steps};
}

/// right[i] = function(left[i], right[i]), at any alignment.
template <class Element, class Function>
void combine_each(const void *left, void *right, size_t bytes, Function function) {
    for (size_t at = 0; at < bytes; at += sizeof(Element)) {
        Element a;
        Element b;
        std::memcpy(&a, static_cast<const char *>(left) + at, sizeof a);
        std::memcpy(&b, static_cast<char *>(right) + at, sizeof b);
        b = function(a, b);
        std::memcpy(static_cast<char *>(right) + at, &b, sizeof b);
    }
}

size_t element_size(Algebra algebra) {
    return algebra == Algebra::sum       ? sizeof(uint32_t)
           : algebra == Algebra::compose ? sizeof(Affine)
                                         : sizeof(double);
}

const weft_op *operator_of(Algebra algebra) {
    if (algebra != Algebra::compose) {
        return weft_op_builtin(WEFT_SUM, algebra == Algebra::sum ? WEFT_UINT32 : WEFT_DOUBLE);
    }
    static weft_op *compose = nullptr;
    const auto apply = [](void *, const void *in, void *inout, uint64_t count) {
        combine_each<Affine>(in, inout, count * sizeof(Affine), then);
    };
    if (compose == nullptr) { weft_op_create(apply, nullptr, sizeof(Affine), 0, &compose); }
    return compose;
}

bool among(weft_operation operation, std::initializer_list<weft_operation> operations) {
    return std::find(operations.begin(), operations.end(), operation) != operations.end();
}

bool is_ragged(weft_operation operation) {
    return among(operation,
                 {WEFT_COLL_GATHERV, WEFT_COLL_SCATTERV, WEFT_COLL_ALLGATHERV, WEFT_COLL_ALLTOALLV});
}

bool gathers(weft_operation operation) {
    return among(operation, {WEFT_COLL_GATHER, WEFT_COLL_GATHERV});
}
bool scatters(weft_operation operation) {
    return among(operation, {WEFT_COLL_SCATTER, WEFT_COLL_SCATTERV});
}
bool transposes(weft_operation operation) {
    return among(operation, {WEFT_COLL_ALLTOALL, WEFT_COLL_ALLTOALLV});
}

} // namespace

bool has_root(weft_operation operation) {
    return among(operation, {WEFT_COLL_BCAST, WEFT_COLL_REDUCE}) || gathers(operation) ||
           scatters(operation);
}

bool reduces(weft_operation operation) {
    return among(operation, {WEFT_COLL_REDUCE, WEFT_COLL_ALLREDUCE, WEFT_COLL_REDUCE_SCATTER,
                             WEFT_COLL_SCAN, WEFT_COLL_EXSCAN});
}

Call::Call(Job &job, const Group &group, const Case &what)
    : job_(job), group_(group), case_(what),
      is_root_(group.rank == what.root && group.side == what.root_side),
      is_leaf_(group.remote == 0 || group.side != what.root_side),
      peers_(group.remote != 0 ? group.remote : group.size),
      peer_side_(group.remote != 0 ? 1 - group.side : 0) {
    const weft_operation operation = what.operation;
    case_.variant = mix(job.rank.options.seed, what.variant);
    case_.in_place &= operation != WEFT_COLL_BCAST;
    if (reduces(operation)) {
        const size_t element = element_size(what.algebra);
        case_.bytes = (what.bytes + element - 1) / element * element;
    }

    constexpr std::array algebras{"uint32 sum", "non-commutative", "double sum",
                                  "reproducible double sum"};
    name_ = fmt::format("{} of {} bytes among {}", operation_names[operation], case_.bytes, group.name);
    if (has_root(operation)) { name_ += fmt::format(", root {}", what.root); }
    if (reduces(operation)) {
        name_ += fmt::format(", {}", algebras[static_cast<size_t>(what.algebra)]);
    }
    if (case_.in_place) { name_ += ", in place"; }

    if (operation == WEFT_COLL_BARRIER) {
        name_ = "barrier among " + group.name;
    } else if (reduces(operation)) {
        prepare_reduction();
    } else {
        prepare_movement();
    }
}

void Call::lay_out(Buffer &buffer, const std::vector<size_t> &lengths, bool scattered) const {
    // Operands are aligned, as a program's would be. Other data need not be.
    const size_t margin = 64 + (reduces(case_.operation) ? 0 : mix(case_.variant, group_.rank) % 8);
    const bool backwards = scattered && case_.variant % 2 == 0;
    size_t end = 0;
    buffer.blocks.resize(lengths.size());
    for (size_t i = 0; i < lengths.size(); ++i) {
        const size_t block = backwards ? lengths.size() - 1 - i : i;
        end += scattered ? mix(case_.variant, i) % 3 * 5 : 0;
        buffer.blocks[block] = {static_cast<int64_t>(end), lengths[block]};
        end += lengths[block];
    }
    const size_t origin = scattered && case_.variant % 3 == 0 ? end / 2 : 0;
    for (weft_block &block : buffer.blocks) { block.offset -= static_cast<int64_t>(origin); }
    buffer.base = margin + origin;
    buffer.wanted = buffer.seen = std::string(end + 2 * margin, static_cast<char>(0xa0 + group_.rank));
}

/// The bytes that one rank has for another.
std::string Call::part(int side, int from, int to) const {
    const weft_operation operation = case_.operation;
    if (!scatters(operation) && !transposes(operation)) { to = 0; }
    size_t length = case_.bytes;
    if (is_ragged(operation)) {
        // In place, two ranks swap blocks of one length.
        const uint64_t choice = case_.in_place ? mix(case_.variant, from + to, from * to)
                                               : mix(case_.variant, side, from, to);
        length = choice % 4 == 0 ? 0 : (choice >> 8) % (2 * length + 1);
    } else if (!has_root(operation) && side == 1 && case_.variant % 2 == 0) {
        length = length / 2 + 1;
    }
    return noise(mix(case_.variant, side, from, to), length);
}

void Call::prepare_movement() {
    const weft_operation operation = case_.operation;
    const int own = group_.rank;
    const bool fans_out = operation == WEFT_COLL_BCAST || scatters(operation);
    const bool sends = !has_root(operation) || (fans_out ? is_root_ : is_leaf_);
    const bool receives = !has_root(operation) || (fans_out ? is_leaf_ : is_root_);
    const bool sends_many = scatters(operation) || transposes(operation);

    std::vector<std::string> outgoing;
    std::vector<std::string> incoming;
    for (int to = 0; sends && to < (sends_many ? peers_ : 1); ++to) {
        outgoing.push_back(part(group_.side, own, to));
    }
    for (int from = 0; receives && from < (fans_out ? 1 : peers_); ++from) {
        incoming.push_back(part(peer_side_, fans_out ? case_.root : from, own));
    }
    const auto place = [&](Buffer &buffer, const std::vector<std::string> &parts, bool many) {
        std::vector<size_t> lengths;
        lengths.reserve(parts.size());
        for (const std::string &bytes : parts) { lengths.push_back(bytes.size()); }
        if (!parts.empty() || case_.variant % 2 == 0) {
            lay_out(buffer, lengths, many && is_ragged(operation));
        }
        for (size_t i = 0; i < parts.size(); ++i) {
            buffer.wanted.replace(buffer.start(i), lengths[i], parts[i]);
        }
    };
    place(send_, outgoing, sends_many);
    place(receive_, incoming, !fans_out);
    send_.seen = send_.wanted;

    if (!case_.in_place || !sends || !receives) {
        case_.in_place = false;
    } else if (scatters(operation)) {
        receive_.wanted = receive_.seen;
    } else {
        for (size_t i = 0; i < outgoing.size(); ++i) {
            receive_.seen.replace(receive_.start(sends_many ? i : own), outgoing[i].size(),
                                  outgoing[i]);
        }
    }
}

std::string Call::operand(int side, int from) const {
    std::string bytes = noise(mix(case_.variant, side, from), case_.bytes);
    if (case_.algebra == Algebra::compose) {
        // An odd scale loses no information.
        combine_each<Affine>(bytes.data(), bytes.data(), bytes.size(),
                             [](Affine map, Affine) { return Affine{map.scale | 1, map.shift, 1}; });
    } else if (case_.algebra != Algebra::sum) {
        // From 1 to 256, with every bit of the fraction in use.
        combine_each<uint64_t>(bytes.data(), bytes.data(), bytes.size(), [](uint64_t bits, uint64_t) {
            return std::bit_cast<uint64_t>(1.0) + (bits >> 9);
        });
    }
    return bytes;
}

/// Combines the operands of ranks `first` up to `last` in pairs, then pairs of pairs, and so on.
std::string Call::fold(int side, int first, int last) const {
    if (last - first == 1) { return operand(side, first); }
    const int middle =
        first + static_cast<int>(std::bit_floor(static_cast<unsigned>(last - first - 1)));
    const std::string left = fold(side, first, middle);
    std::string right = fold(side, middle, last);
    switch (case_.algebra) {
    case Algebra::sum:
        combine_each<uint32_t>(left.data(), right.data(), left.size(), std::plus());
        break;
    case Algebra::compose:
        combine_each<Affine>(left.data(), right.data(), left.size(),
                             [](Affine a, Affine b) { return then(a, b); });
        break;
    default: combine_each<double>(left.data(), right.data(), left.size(), std::plus());
    }
    return right;
}

void Call::prepare_reduction() {
    const weft_operation operation = case_.operation;
    const bool rooted = operation == WEFT_COLL_REDUCE;
    const int operands = operation == WEFT_COLL_SCAN     ? group_.rank + 1
                         : operation == WEFT_COLL_EXSCAN ? group_.rank
                         : rooted && !is_root_           ? 0
                                                         : peers_;
    std::string answer = operands > 0 ? fold(peer_side_, 0, operands) : "";

    if (operation == WEFT_COLL_REDUCE_SCATTER) {
        const size_t element = element_size(case_.algebra);
        const size_t count = case_.bytes / element;
        std::vector<size_t> cuts{0, count};
        for (int i = 1; i < group_.size; ++i) {
            cuts.push_back(case_.variant % 2 == 0 ? count * i / group_.size
                                                  : mix(case_.variant, i) % (count + 1));
        }
        std::sort(cuts.begin(), cuts.end());
        for (int i = 0; i < group_.size; ++i) { counts_.push_back(cuts[i + 1] - cuts[i]); }
        answer = answer.substr(cuts[group_.rank] * element, counts_[group_.rank] * element);
    }

    case_.in_place &= !rooted || is_root_;
    Buffer &source = case_.in_place ? receive_ : send_;
    if (!rooted || is_leaf_) {
        lay_out(source, {case_.bytes}, false);
        source.wanted =
            source.seen.replace(source.base, case_.bytes, operand(group_.side, group_.rank));
    }
    if (!case_.in_place && (!rooted || is_root_ || case_.variant % 2 == 0)) {
        lay_out(receive_, {counts_.empty() ? case_.bytes : answer.size()}, false);
    }
    result_size_ = answer.size();
    receive_.wanted.replace(receive_.base, answer.size(), answer);
}

weft_error Call::invoke(weft_request **request) {
    weft_comm *comm = group_.comm;
    const bool in_place_receive = case_.in_place && scatters(case_.operation);
    const void *send = case_.in_place && !in_place_receive ? WEFT_IN_PLACE : send_.data();
    void *receive = in_place_receive ? WEFT_IN_PLACE : receive_.data();
    const weft_block *from = send_.blocks.data();
    const weft_block *to = receive_.blocks.data();
    const uint64_t sent = send_.blocks.empty() ? 0 : from->size;
    const uint64_t received = receive_.blocks.empty() ? 0 : to->size;
    const uint64_t bytes = case_.bytes;
    const uint64_t count = bytes / element_size(case_.algebra);
    const weft_op *op = operator_of(case_.algebra);
    const int root = is_leaf_ ? case_.root : is_root_ ? WEFT_ROOT_HERE : WEFT_ROOT_ELSEWHERE;

    switch (case_.operation) {
    case WEFT_COLL_BCAST:
        if (is_root_) { receive_ = send_; }
        return weft_bcast(comm, receive_.data(), bytes, root, request);
    case WEFT_COLL_REDUCE: return weft_reduce(comm, send, receive, count, op, root, request);
    case WEFT_COLL_ALLREDUCE: return weft_allreduce(comm, send, receive, count, op, request);
    case WEFT_COLL_GATHER: return weft_gather(comm, send, receive, bytes, root, request);
    case WEFT_COLL_GATHERV: return weft_gatherv(comm, send, sent, receive, to, root, request);
    case WEFT_COLL_SCATTER: return weft_scatter(comm, send, receive, bytes, root, request);
    case WEFT_COLL_SCATTERV: return weft_scatterv(comm, send, from, receive, received, root, request);
    case WEFT_COLL_ALLGATHER: return weft_allgather(comm, send, sent, receive, received, request);
    case WEFT_COLL_ALLGATHERV: return weft_allgatherv(comm, send, sent, receive, to, request);
    case WEFT_COLL_ALLTOALL: return weft_alltoall(comm, send, sent, receive, received, request);
    case WEFT_COLL_ALLTOALLV: return weft_alltoallv(comm, send, from, receive, to, request);
    case WEFT_COLL_REDUCE_SCATTER:
        return weft_reduce_scatter(comm, send, receive, counts_.data(), op, request);
    case WEFT_COLL_SCAN: return weft_scan(comm, send, receive, count, op, request);
    case WEFT_COLL_EXSCAN: return weft_exscan(comm, send, receive, count, op, request);
    default: return weft_barrier(comm, request);
    }
}

void Call::start(weft_request **request) {
    job_.rank.expect(name_ + (request != nullptr ? " to start without waiting" : " to end"));
    job_.require_success(invoke(request), name_);
}

void Call::wait(weft_request *request) {
    job_.rank.expect(name_ + " to end");
    job_.require_success(weft_wait(&request, nullptr), name_);
}

std::string_view Call::result() const {
    return std::string_view(receive_.seen).substr(receive_.base, result_size_);
}

void Call::forgive_rounding() {
    combine_each<double>(result().data(), &receive_.wanted[receive_.base], result_size_,
                         [](double seen, double wanted) {
                             return std::abs(seen - wanted) <= 1e-13 * wanted ? seen : wanted;
                         });
}

void Call::compare(const Buffer &buffer, const char *which) const {
    if (buffer.seen == buffer.wanted) { return; }
    const auto at = static_cast<size_t>(
        std::mismatch(buffer.seen.begin(), buffer.seen.end(), buffer.wanted.begin()).first -
        buffer.seen.begin());
    const std::string expected = fmt::format("the serial answer to {}", name_);
    for (size_t i = 0; i < buffer.blocks.size(); ++i) {
        const size_t start = buffer.start(i);
        if (at < start || at - start >= buffer.blocks[i].size) { continue; }
        job_.rank.fail(expected, fmt::format("{} of block {} of member {}'s {} buffer",
                                             first_difference(buffer.wanted.substr(start),
                                                              buffer.seen.substr(start)),
                                             i, group_.rank, which));
    }
    job_.rank.fail(expected,
                   fmt::format("a write outside the blocks of member {}'s {} buffer, at offset {}",
                               group_.rank, which, static_cast<int64_t>(at - buffer.base)));
}

void Call::check() {
    if (reduces(case_.operation) && case_.algebra == Algebra::real) { forgive_rounding(); }
    if (case_.operation == WEFT_COLL_REDUCE_SCATTER && case_.in_place) {
        // What follows this rank's piece was input, and may hold anything.
        const size_t from = receive_.base + result_size_;
        const size_t length = case_.bytes - result_size_;
        receive_.wanted.replace(from, length, receive_.seen, from, length);
    }
    compare(receive_, "receive");
    compare(send_, "send");
}

} // namespace conform
