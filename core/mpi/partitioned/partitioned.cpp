// Partitioned communication. When it is made, a send tells its receive how it is cut, in a message that
// matches as the standard says. Each partition then travels as a message with a tag of its own.
#include "communicators/comm.hpp"
#include "point_to_point/request.hpp"
#include "point_to_point/transfer.hpp"

#include <map>

namespace weft::mpi {

/// What a communicator has for this, from its first such request.
class Partitioning {
public:
    const PrivateComm plans, data;

    explicit Partitioning(weft_comm *comm)
        : plans(comm, PrivateComm::Key::plans), data(comm, PrivateComm::Key::partitions) {}

    static Partitioning &of(Comm &comm) {
        static constinit std::mutex mutex;
        const Lock lock(mutex);
        if (!comm.partitioning) { comm.partitioning = std::make_shared<Partitioning>(comm.native); }
        return *comm.partitioning;
    }

    /// The first of `count` tags that no other send has. Freed ones are taken last, since their
    /// messages may still be on their way.
    int take_tags(int count) {
        const Lock lock(shared_state);
        for (int wraps = 0; wraps < 2;) {
            const auto above = taken_.lower_bound(next_);
            if (count <= (above != taken_.end() ? above->first : INT_MAX) - next_) {
                taken_[next_] = count;
                return std::exchange(next_, next_ + count);
            }
            wraps += above == taken_.end();
            next_ = above != taken_.end() ? above->first + above->second : 0;
        }
        fail(MPI_ERR_NO_MEM, "the communicator's sends have too many partitions");
    }

    void free_tags(int first) {
        const Lock lock(shared_state);
        taken_.erase(first);
    }

private:
    std::map<int, int> taken_;
    int next_ = 0;
};

namespace {

struct Cut {
    int first_tag = 0;
    int partitions = 0;
    int64_t partition_size = 0;
};

/// One message.
struct Piece : Slice {
    std::atomic<bool> done = false; ///< It is ready to send, or has arrived.
};

class Partitioned : public Operation {
public:
    Partitioned(const void *data, int partitions, MPI_Count count, MPI_Datatype type, int peer,
                MPI_Comm comm)
        : comm_(&Comm::of(comm)), shared_(Partitioning::of(*comm_)),
          buffer_(data,
                  checked_product(not_negative(partitions, "partitions"),
                                  not_negative(count, "count", MPI_ERR_COUNT)),
                  type),
          type_(buffer_.type), partitions_(partitions), partition_size_(count * type_->size),
          peer_(peer == MPI_PROC_NULL ? peer : comm_->valid_peer(peer, "the peer")) {}

    /// The plan's message goes on without it, so that later requests match as they should.
    ~Partitioned() override {
        if (!planning_ || !world) { return; }
        const auto free_plan = [](void *plan, const weft_status *) { delete static_cast<Cut *>(plan); };
        weft_request_on_complete(planning_, free_plan, plan_.release());
        weft_request_free(planning_);
    }

    Steps steps() const override { return Steps::in_background; }
    void cancel(weft_request *) override {
        fail(MPI_ERR_REQUEST, "a partitioned request cannot be cancelled");
    }

protected:
    int valid_partition(int partition) const {
        if (partition < 0 || partition >= partitions_) {
            fail(MPI_ERR_ARG, "partition is %d, but there are %d", partition, partitions_);
        }
        return partition;
    }

    /// As the sender cuts it. What lies past the buffer's end is truncated.
    void cut() {
        pieces_ = std::vector<Piece>(plan_->partitions);
        for (int64_t offset = 0; Piece & piece : pieces_) {
            piece.buffer = &buffer_;
            piece.offset = offset;
            piece.size = std::min(plan_->partition_size, buffer_.size - offset);
            offset += piece.size;
        }
    }

    Ref<Comm> comm_;
    Partitioning &shared_;
    Buffer buffer_;
    Ref<Datatype> type_;
    int partitions_;
    int64_t partition_size_;
    int peer_;
    std::unique_ptr<Cut> plan_ = std::make_unique<Cut>();
    weft_request *planning_ = nullptr;
    std::vector<Piece> pieces_;
};

class PartitionedSend : public Partitioned {
public:
    using Partitioned::Partitioned;

    ~PartitionedSend() override {
        if (has_tags_) { shared_.free_tags(plan_->first_tag); }
    }

    void prepare(int tag) {
        *plan_ = {shared_.take_tags(std::max(partitions_, 1)), partitions_, partition_size_};
        has_tags_ = true;
        cut();
        if (peer_ == MPI_PROC_NULL) { return; }
        check(weft_isend(shared_.plans.native(), peer_, tag, plan_.get(), sizeof(Cut), &planning_));
    }

    weft_request *start(weft_status &) override {
        for (Piece &piece : pieces_) { piece.done.store(false, std::memory_order_relaxed); }
        unready_ = partitions_;
        sends_.assign(partitions_, nullptr);
        if (partitions_ == 0 || peer_ == MPI_PROC_NULL) { return nullptr; }
        check(weft_request_create(&all_ready_));
        return all_ready_;
    }

    weft_request *resume(weft_status &) override {
        std::vector<weft_request *> sends = std::exchange(sends_, {});
        return join(sends);
    }

    void make_ready(int partition) {
        Piece &piece = pieces_[valid_partition(partition)];
        if (piece.done.exchange(true)) {
            fail(MPI_ERR_ARG, "partition %d is ready already", partition);
        }
        if (peer_ == MPI_PROC_NULL) { return; }
        sends_[partition] =
            start_send(shared_.data.native(), peer_, plan_->first_tag + partition, piece);
        if (--unready_ == 0) { check(weft_request_complete(all_ready_)); }
    }

private:
    bool has_tags_ = false;
    std::atomic<int> unready_ = 0;
    weft_request *all_ready_ = nullptr;
    std::vector<weft_request *> sends_;
};

class PartitionedReceive : public Partitioned {
public:
    using Partitioned::Partitioned;

    void prepare(int tag) {
        tag_ = tag;
        if (peer_ == MPI_PROC_NULL) { return; }
        check(weft_irecv(shared_.plans.native(), peer_, tag, plan_.get(), sizeof(Cut), &planning_));
    }

    weft_request *start(weft_status &result) override {
        posted_ = false;
        if (peer_ == MPI_PROC_NULL) {
            result = proc_null_status;
            return nullptr;
        }
        return planning_ ? std::exchange(planning_, nullptr) : resume(result);
    }

    weft_request *resume(weft_status &result) override {
        if (weft_request *receives = posted_ || result.error ? nullptr : post()) { return receives; }
        result.source = peer_;
        result.tag = tag_;
        result.size = std::min(buffer_.size, plan_->partitions * plan_->partition_size);
        return nullptr;
    }

    bool has_arrived(int partition) const {
        const int64_t begin = valid_partition(partition) * partition_size_;
        if (peer_ == MPI_PROC_NULL) { return true; }
        if (!posted_) { return false; }
        const int64_t step = plan_->partition_size;
        for (int64_t i = step > 0 ? begin / step : 0; i < std::ssize(pieces_); ++i) {
            if (i * step >= begin + partition_size_) { break; }
            if (!pieces_[i].done) { return false; }
        }
        return true;
    }

private:
    weft_request *post() {
        if (pieces_.empty()) { cut(); }
        weft_comm *comm = shared_.data.native();
        const auto note = [](void *piece, const weft_status *) {
            static_cast<Piece *>(piece)->done = true;
        };
        std::vector<weft_request *> receives;
        for (int tag = plan_->first_tag; Piece & piece : pieces_) {
            piece.done.store(false, std::memory_order_relaxed);
            receives.push_back(start_receive(comm, peer_, tag++, piece));
            check(weft_request_on_complete(receives.back(), note, &piece));
        }
        posted_ = true;
        return join(receives);
    }

    int tag_ = 0;
    std::atomic<bool> posted_ = false;
};

template <class Side>
void init_partitioned(const void *data, int partitions, MPI_Count count, MPI_Datatype type, int peer,
                      int tag, MPI_Comm comm, MPI_Info, Out<MPI_Request> request) {
    auto side = std::make_unique<Side>(data, partitions, count, type, peer, comm);
    side->prepare(valid_tag(tag));
    *request = Request::keep(comm, std::move(side));
}

/// Runs `use` on a request's operation. Its errors go to the request's communicator.
template <class Side> void with_side(MPI_Request handle, const char *maker, auto use) {
    const Request &request = Request::of(handle);
    try {
        auto *side = dynamic_cast<Side *>(request.operation);
        if (!side) { fail(MPI_ERR_REQUEST, "request was not made by %s", maker); }
        use(*side, request.state == Request::State::active);
    } catch (const Error &error) { throw Error{error.code, request.owner}; }
}

void Pready_range(int low, int high, MPI_Request request) {
    with_side<PartitionedSend>(request, "MPI_Psend_init", [&](PartitionedSend &send, bool active) {
        if (!active) { fail(MPI_ERR_REQUEST, "request has not been started"); }
        for (int64_t partition = low; partition <= high; ++partition) { send.make_ready(partition); }
    });
}

void Pready(int partition, MPI_Request request) { Pready_range(partition, partition, request); }

void Pready_list(int count, const int *partitions, MPI_Request request) {
    for (int i = 0; i < not_negative(count, "length"); ++i) {
        Pready(not_null(partitions, "array_of_partitions")[i], request);
    }
}

void Parrived(MPI_Request request, int partition, Out<int> arrived) {
    *arrived = 1;
    if (request == MPI_REQUEST_NULL) { return; }
    with_side<PartitionedReceive>(
        request, "MPI_Precv_init", [&](PartitionedReceive &receive, bool active) {
            if (!active || receive.has_arrived(partition)) { return; }
            check(weft_progress());
            // A receive that has failed brings no more. Its wait says why.
            *arrived = receive.has_arrived(partition) || Request::of(request).poll();
        });
}

} // namespace
} // namespace weft::mpi

#include "partitioned/partitioned.inc"
