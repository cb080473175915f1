#include "collective.hpp"

namespace weft::mpi {
namespace {

/// A side's packed bytes: the program's own memory if all parts are contiguous, or else a copy.
class Stage {
public:
    explicit Stage(Side side) : side_(std::move(side)) {
        const std::vector<Buffer> &parts = side_.parts;
        const bool contiguous = std::all_of(parts.begin(), parts.end(),
                                            [](const Buffer &part) { return part.contiguous(); });
        int64_t total = 0;
        blocks_.reserve(parts.size());
        for (const Buffer &part : parts) {
            if (!data_ && part.size > 0) { data_ = part.data(); }
            const auto in_memory =
                static_cast<int64_t>(part.size > 0 ? bits(part.data()) - bits(data_) : 0);
            blocks_.push_back({contiguous ? in_memory : total, static_cast<uint64_t>(part.size)});
            total = checked_sum(total, part.size);
            if (!contiguous) { types_.emplace_back(part.type); }
        }
        if (!contiguous) { data_ = (copy_ = allocate(total)).get(); }
    }

    Packed packed() const { return {side_.in_place ? WEFT_IN_PLACE : data_, blocks_.data()}; }

    void load() const {
        for (size_t i = 0; copy_ && i < blocks_.size(); ++i) {
            side_.parts[i].pack_to(&copy_[blocks_[i].offset]);
        }
    }

    void store() const {
        for (size_t i = 0; copy_ && i < blocks_.size(); ++i) {
            side_.parts[i].unpack_from(&copy_[blocks_[i].offset]);
        }
    }

private:
    Side side_;
    std::vector<Ref<Datatype>> types_;
    std::vector<weft_block> blocks_;
    Bytes copy_;
    void *data_ = nullptr;
};

class PlannedCollective : public CollectiveOperation {
public:
    PlannedCollective(const Comm &comm, Form form, Plan &plan)
        : CollectiveOperation(comm.native, form),
          reads_receive_(plan.reads_receive || plan.send.in_place), blocking_(!form.request),
          send_(std::move(plan.send)), receive_(std::move(plan.receive)), call_(std::move(plan.call)),
          reduction_(std::move(plan.reduction)) {}

    weft_request *start(weft_status &result) override {
        send_.load();
        if (reads_receive_) { receive_.load(); }
        weft_request *pending = nullptr;
        check(call_(native(), send_.packed(), receive_.packed(), blocking_ ? nullptr : &pending));
        return pending ? pending : resume(result);
    }

    weft_request *resume(weft_status &result) override {
        if (result.error == WEFT_SUCCESS) { receive_.store(); }
        return nullptr;
    }

private:
    bool reads_receive_, blocking_;
    Stage send_, receive_;
    Call call_;
    std::shared_ptr<Reduction> reduction_;
};

Buffer displaced(const void *data, int64_t offset, MPI_Count count, MPI_Datatype type) {
    return {reinterpret_cast<const void *>(bits(data) + offset), count, type};
}

} // namespace

Side Side::equal(const void *data, MPI_Count count, MPI_Datatype type, int peers) {
    return Buffer(data, checked_product(not_negative(count, "count", MPI_ERR_COUNT), peers), type);
}

Side Side::v(const void *data, Counts counts, Counts offsets, MPI_Datatype type, int peers) {
    Side side;
    side.parts.reserve(peers);
    for (int i = 0; i < peers; ++i) {
        const int64_t offset =
            counts[i] > 0 ? checked_product(offsets[i], Datatype::of(type).extent) : 0;
        side.parts.push_back(displaced(data, offset, counts[i], type));
    }
    return side;
}

Side Side::w(const void *data, Counts counts, Counts offsets, const MPI_Datatype *types, int peers) {
    Side side;
    side.parts.reserve(peers);
    for (int i = 0; i < peers; ++i) {
        side.parts.push_back(
            displaced(data, offsets[i], counts[i],
                      counts[i] == 0 ? MPI_BYTE : not_null(types, "an array of datatypes")[i]));
    }
    return side;
}

void submit(const Comm &comm, Form form, std::unique_ptr<Operation> operation) {
    if (!form.request) { return run(*operation, nullptr); }
    *form.request =
        (form.persistent ? Request::keep : Request::start)(comm.handle, std::move(operation));
}

void perform(Comm &comm, Form form, Plan plan) {
    submit(comm, form, std::make_unique<PlannedCollective>(comm, form, plan));
}

} // namespace weft::mpi
