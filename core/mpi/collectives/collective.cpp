#include "collective.hpp"

namespace weft::mpi {
namespace {

/// A side's packed bytes: the program's own memory if all parts are contiguous, or else a copy.
class Stage {
public:
    explicit Stage(Side side) : side_(std::move(side)) {
        const std::vector<Buffer> &parts = side_.parts;
        const bool contiguous = !side_.needs_copy && std::ranges::all_of(parts, &Buffer::contiguous);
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

    bool is_copy() const { return copy_ != nullptr; }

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

    Steps steps() const override { return receive_.is_copy() ? Steps::in_background : Steps::none; }

private:
    bool reads_receive_, blocking_;
    Stage send_, receive_;
    Call call_;
    std::shared_ptr<Reduction> reduction_;
};

Buffer displaced(const void *data, int64_t offset, MPI_Count count, MPI_Datatype type) {
    if (count > 0 && data == MPI_IN_PLACE) { fail(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed here"); }
    if (count > 0 && (offset > address_space || offset < -address_space)) {
        fail(MPI_ERR_ARG, "a displacement of %lld bytes is beyond all memory",
             static_cast<long long>(offset));
    }
    return {reinterpret_cast<const void *>(bits(data) + offset), count, type};
}

} // namespace

DirectParts::DirectParts(const void *address, Counts counts, Counts offsets, MPI_Datatype handle,
                         int peers)
    : Direct(peers > 0 ? Given{address, 0, handle}.direct() : without_data(nullptr)), blocks(peers) {
    const Datatype *type = Datatype::find(handle);
    for (int i = 0; i < peers && valid; ++i) {
        const auto count = static_cast<uint64_t>(counts[i]);
        int64_t offset = 0;
        valid = count < type->direct_below &&
                (count == 0 || !__builtin_mul_overflow(offsets[i], type->extent, &offset)) &&
                offset <= address_space && offset >= -address_space;
        blocks[i] = {offset, count * type->size};
    }
}

Side Side::in_its_place() {
    Side side;
    side.in_place = true;
    return side;
}

Side Side::equal(const void *data, MPI_Count count, MPI_Datatype type, int peers) {
    if (Buffer(data, count, type).size == 0) { return Buffer(data, 0, type); }
    return Buffer(data, checked_product(count, peers), type);
}

Side Side::spaced(const void *data, MPI_Count count, MPI_Datatype type, int peers) {
    Side side;
    if (peers == 0) { return side; }
    const Buffer whole = equal(data, count, type, peers).parts[0];
    const int64_t each = whole.count / peers;
    for (int i = 0; i < peers; ++i) {
        side.parts.push_back(displaced(data, i * each * whole.type->extent, each, type));
    }
    return side;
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
