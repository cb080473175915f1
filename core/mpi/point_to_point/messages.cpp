// Contiguous data to or from a real rank goes straight to Weft. All else becomes an Operation.
#include "base/arguments.hpp"
#include "extensions/recovery.hpp"
#include "request.hpp"
#include "send_buffer.hpp"
#include "transfer.hpp"

namespace weft::mpi {
namespace {

enum class Mode { standard, synchronous, buffered, receive };

int native_source(const Comm &comm, int source) {
    return source == MPI_ANY_SOURCE ? WEFT_ANY_SOURCE : comm.valid_peer(source, "source");
}
int native_tag(int tag) { return tag == MPI_ANY_TAG ? WEFT_ANY_TAG : valid_tag(tag); }

/// The arguments of a send or receive, as the program gave them.
struct Envelope {
    const void *data;
    MPI_Count count;
    MPI_Datatype type;
    int peer;
    int tag;
    MPI_Comm comm;
};

class Transfer : public Operation {
public:
    Transfer(Mode mode, const Envelope &envelope)
        : mode_(mode), comm_(&Comm::of(envelope.comm)),
          buffer_(envelope.data, envelope.count, envelope.type), type_(buffer_.type),
          absent_(envelope.peer == MPI_PROC_NULL),
          tag_(mode == Mode::receive ? native_tag(envelope.tag) : valid_tag(envelope.tag)) {
        if (!absent_) {
            peer_ = mode == Mode::receive ? native_source(*comm_, envelope.peer)
                                          : comm_->valid_peer(envelope.peer, "dest");
        }
    }

    /// Sends a copy, so that the buffer can be overwritten.
    void copy_data() {
        copy_ = allocate(buffer_.size);
        buffer_.pack_to(copy_.get());
        buffer_ = Buffer(copy_.get(), buffer_.size, MPI_BYTE);
    }

    weft_request *start(weft_status &result) override {
        if (absent_) {
            result = proc_null_status;
            return nullptr;
        }
        if (mode_ == Mode::buffered) {
            send_buffered(*comm_, peer_, tag_, buffer_);
            return nullptr;
        }
        if (mode_ == Mode::receive) { return start_receive(comm_->native, peer_, tag_, buffer_); }
        return start_send(comm_->native, peer_, tag_, buffer_, mode_ == Mode::synchronous);
    }

    Steps steps() const override { return Steps::none; }

    bool is_interrupted(const weft_status &result) const override {
        return mode_ == Mode::receive && peer_ == WEFT_ANY_SOURCE && result.error == WEFT_ERR_PEER &&
               result.source == WEFT_ANY_SOURCE && program_recovers();
    }

private:
    Mode mode_;
    Ref<Comm> comm_;
    Buffer buffer_;
    Ref<Datatype> type_;
    Bytes copy_;
    bool absent_;
    int tag_;
    int peer_ = 0;
};

// These take their arguments one by one, so that the fast paths need not store them.
template <Mode mode>
[[gnu::noinline]] void run_transfer(const void *data, MPI_Count count, MPI_Datatype type, int peer,
                                    int tag, MPI_Comm comm, MPI_Status *status) {
    Transfer transfer(mode, {data, count, type, peer, tag, comm});
    run(transfer, status);
}

template <Mode mode>
[[gnu::noinline]] MPI_Request start_transfer(const void *data, MPI_Count count, MPI_Datatype type,
                                             int peer, int tag, MPI_Comm comm) {
    return Request::start(
        comm, std::make_unique<Transfer>(mode, Envelope{data, count, type, peer, tag, comm}));
}

template <Mode mode>
[[gnu::always_inline]] inline bool is_plain(const Comm *comm, const Direct &buffer, int peer, int tag) {
    constexpr bool wild = mode == Mode::receive;
    return mode != Mode::buffered && comm && buffer.valid && buffer.data != MPI_IN_PLACE &&
           (comm->has_peer(peer) || (wild && peer == MPI_ANY_SOURCE)) &&
           (tag >= 0 || (wild && tag == MPI_ANY_TAG));
}

/// A wildcard receive that a death interrupts is posted again, and so must keep its arguments.
template <Mode mode> [[gnu::always_inline]] inline bool may_restart(int peer) {
    return mode == Mode::receive && peer == MPI_ANY_SOURCE && program_recovers();
}

/// For a source or tag that is known to be valid.
int or_wildcard(int value) {
    static_assert(WEFT_ANY_SOURCE == -1 && WEFT_ANY_TAG == -1); // NOLINT(misc-redundant-expression)
    return std::max(value, -1);
}

template <Mode mode>
[[gnu::always_inline]] inline void Send(const void *data, MPI_Count count, MPI_Datatype type, int dest,
                                        int tag, MPI_Comm handle) {
    const Comm *comm = Comm::find(handle);
    Direct buffer(data, count, type);
    if (!is_plain<mode>(comm, buffer, dest, tag)) [[unlikely]] {
        return run_transfer<mode>(data, count, type, dest, tag, handle, nullptr);
    }
    check((mode == Mode::synchronous ? weft_ssend : weft_send)(comm->native, dest, tag, buffer.data,
                                                               buffer.size));
}

[[gnu::always_inline]] inline void Recv(void *data, MPI_Count count, MPI_Datatype type, int source,
                                        int tag, MPI_Comm handle, MPI_Status *status) {
    const Comm *comm = Comm::find(handle);
    Direct buffer(data, count, type);
    if (!is_plain<Mode::receive>(comm, buffer, source, tag)) [[unlikely]] {
        return run_transfer<Mode::receive>(data, count, type, source, tag, handle, status);
    }
    weft_status result;
    const weft_error error = weft_recv(comm->native, or_wildcard(source), or_wildcard(tag), buffer.data,
                                       buffer.size, &result);
    set_status(status, result);
    check(error);
}

template <Mode mode>
[[gnu::always_inline]] inline void Isend(const void *data, MPI_Count count, MPI_Datatype type, int peer,
                                         int tag, MPI_Comm handle, Out<MPI_Request> request) {
    const Comm *comm = Comm::find(handle);
    Direct buffer(data, count, type);
    if (!is_plain<mode>(comm, buffer, peer, tag) || may_restart<mode>(peer)) [[unlikely]] {
        *request = start_transfer<mode>(data, count, type, peer, tag, handle);
        return;
    }
    weft_request *pending;
    if constexpr (mode == Mode::receive) {
        check(weft_irecv(comm->native, or_wildcard(peer), or_wildcard(tag), buffer.data, buffer.size,
                         &pending));
    } else {
        check((mode == Mode::synchronous ? weft_issend : weft_isend)(
            comm->native, peer, tag, buffer.data, buffer.size, &pending));
    }
    *request = Request::track(handle, pending);
}

template <Mode mode>
void Send_init(const void *data, MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
               Out<MPI_Request> request) {
    *request = Request::keep(
        comm, std::make_unique<Transfer>(mode, Envelope{data, count, type, peer, tag, comm}));
}

// ---- Both at once ----

/// Waits for the send and then for the receive, whose status is the result.
class Exchange : public Operation {
public:
    Exchange(const Envelope &out, const Envelope &in, bool replace)
        : send_(Mode::standard, out), receive_(Mode::receive, in) {
        if (replace) { send_.copy_data(); }
    }

    weft_request *start(weft_status &result) override {
        receiving_ = receive_.start(received_);
        try {
            weft_request *sending = send_.start(result);
            return sending ? sending : resume(result);
        } catch (const Error &) {
            withdraw(receiving_);
            throw;
        }
    }

    weft_request *resume(weft_status &result) override {
        if (sent_) {
            received_ = result;
        } else {
            sent_ = result;
            if (receiving_ && (result.error || cancelling_)) { weft_cancel(receiving_); }
            if (receiving_) { return receiving_; }
        }
        result = received_;
        result.cancelled |= sent_->cancelled;
        if (sent_->error) { result.error = sent_->error; }
        return nullptr;
    }

    Steps steps() const override { return Steps::in_background; }

    void cancel(weft_request *pending) override {
        cancelling_ = true; // For the receive, if its step has yet to come.
        Operation::cancel(pending);
    }

private:
    Transfer send_, receive_;
    weft_request *receiving_ = nullptr;
    weft_status received_ = empty_status;
    std::optional<weft_status> sent_;
    std::atomic<bool> cancelling_ = false;
};

void exchange(const Envelope &out, const Envelope &in, bool replace, MPI_Status *status) {
    Exchange operation(out, in, replace);
    run(operation, status);
}

void exchange(const Envelope &out, const Envelope &in, bool replace, Out<MPI_Request> request) {
    *request = Request::start(out.comm, std::make_unique<Exchange>(out, in, replace));
}

[[gnu::always_inline]] inline void exchange_directly(weft_comm *comm, Direct out, int dest,
                                                     int send_tag, Direct in, int source, int recv_tag,
                                                     MPI_Status *status) {
    weft_request *receiving;
    check(weft_irecv(comm, or_wildcard(source), or_wildcard(recv_tag), in.data, in.size, &receiving));
    try {
        check(weft_send(comm, dest, send_tag, out.data, out.size));
    } catch (const Error &) {
        withdraw(receiving);
        throw;
    }
    weft_status result;
    const weft_error error = weft_wait(&receiving, &result);
    set_status(status, result);
    check(error);
}

void Sendrecv(const void *send, MPI_Count send_count, MPI_Datatype send_type, int dest, int send_tag,
              void *recv, MPI_Count recv_count, MPI_Datatype recv_type, int source, int recv_tag,
              MPI_Comm comm, auto *status_or_request) {
    if constexpr (std::is_same_v<decltype(status_or_request), MPI_Status *>) {
        const Comm *on = Comm::find(comm);
        Direct out(send, send_count, send_type), in(recv, recv_count, recv_type);
        if (is_plain<Mode::standard>(on, out, dest, send_tag) &&
            is_plain<Mode::receive>(on, in, source, recv_tag)) [[likely]] {
            return exchange_directly(on->native, out, dest, send_tag, in, source, recv_tag,
                                     status_or_request);
        }
    }
    exchange({send, send_count, send_type, dest, send_tag, comm},
             {recv, recv_count, recv_type, source, recv_tag, comm}, false, status_or_request);
}

void Sendrecv_replace(void *data, MPI_Count count, MPI_Datatype type, int dest, int send_tag,
                      int source, int recv_tag, MPI_Comm comm, auto *status_or_request) {
    exchange({data, count, type, dest, send_tag, comm}, {data, count, type, source, recv_tag, comm},
             true, status_or_request);
}

// ---- Probes, and the messages that they take ----

struct Message : Object<Message, MPI_Message, Kind::message> {
    weft_message *native = nullptr;
    MPI_Comm comm = MPI_COMM_NULL;
};

/// `found` and `message` mean what they do in weft_probe.
void probe(int source, int tag, MPI_Comm handle, int *found, MPI_Message *message, MPI_Status *status) {
    const Comm &comm = Comm::of(handle);
    if (source == MPI_PROC_NULL) {
        if (found) { *found = 1; }
        if (message) { *message = MPI_MESSAGE_NO_PROC; }
        return set_status(status, proc_null_status);
    }
    weft_message *native = nullptr;
    weft_status result{};
    if (message) { *message = MPI_MESSAGE_NULL; }
    check(weft_probe(comm.native, native_source(comm, source), native_tag(tag), found,
                     message ? &native : nullptr, &result));
    if (found && !*found) { return; }
    set_status(status, result);
    if (message) {
        auto *taken = new Message;
        taken->native = native;
        taken->comm = handle;
        *message = taken->hand_out();
    }
}

void Probe(int source, int tag, MPI_Comm comm, MPI_Status *status) {
    probe(source, tag, comm, nullptr, nullptr, status);
}
void Iprobe(int source, int tag, MPI_Comm comm, Out<int> found, MPI_Status *status) {
    probe(source, tag, comm, &*found, nullptr, status);
}
void Mprobe(int source, int tag, MPI_Comm comm, Out<MPI_Message> message, MPI_Status *status) {
    probe(source, tag, comm, nullptr, &*message, status);
}
void Improbe(int source, int tag, MPI_Comm comm, Out<int> found, Out<MPI_Message> message,
             MPI_Status *status) {
    probe(source, tag, comm, &*found, &*message, status);
}

class MatchedReceive : public Operation {
public:
    MPI_Comm comm = MPI_COMM_NULL;

    MatchedReceive(const Buffer &buffer, MPI_Message &handle) : buffer_(buffer), type_(buffer.type) {
        if (handle != MPI_MESSAGE_NO_PROC) {
            Message *message = Message::find(handle);
            if (!message) {
                fail_handle(MPI_ERR_REQUEST, "a message", bits(handle), bits(MPI_MESSAGE_NULL));
            }
            message_ = message->native;
            comm = message->comm;
            message->take_back(MPI_ERR_REQUEST);
        }
        handle = MPI_MESSAGE_NULL;
    }

    weft_request *start(weft_status &result) override {
        weft_request *request = nullptr;
        result = proc_null_status;
        if (message_) {
            check(buffer_.contiguous()
                      ? weft_imrecv(message_, buffer_.data(), buffer_.size, &request)
                      : weft_imrecv_packed(message_, &buffer_packer, &buffer_, buffer_.size, &request));
        }
        return request;
    }

    Steps steps() const override { return Steps::none; }

private:
    Buffer buffer_;
    Ref<Datatype> type_;
    weft_message *message_ = nullptr;
};

void Mrecv(void *data, MPI_Count count, MPI_Datatype type, Out<MPI_Message> message,
           MPI_Status *status) {
    MatchedReceive receive({data, count, type}, *message);
    try {
        run(receive, status);
    } catch (const Error &error) { throw Error{error.code, receive.comm}; }
}

void Imrecv(void *data, MPI_Count count, MPI_Datatype type, Out<MPI_Message> message,
            Out<MPI_Request> request) {
    auto receive = std::make_unique<MatchedReceive>(Buffer(data, count, type), *message);
    const MPI_Comm comm = receive->comm;
    *request = Request::start(comm, std::move(receive));
}

} // namespace
} // namespace weft::mpi

#include "point_to_point/messages.inc"
