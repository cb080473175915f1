// Sends and receives of any buffer. Data that is not contiguous is packed piece by piece, straight to
// and from the transport, so `buffer` must stay where it is until the request is complete.
#pragma once

#include "datatypes/datatype.hpp"

namespace weft::mpi {

/// The progress thread runs it too. That is safe, since a layout never changes.
inline constexpr weft_packer buffer_packer = {
    [](void *context, uint64_t offset, void *piece, size_t size) {
        const auto &buffer = *static_cast<Buffer *>(context);
        pack(*buffer.type->layout, buffer.address, offset, piece, size);
    },
    [](void *context, uint64_t offset, const void *piece, size_t size) {
        const auto &buffer = *static_cast<Buffer *>(context);
        unpack(*buffer.type->layout, buffer.address, offset, piece, size);
    },
};

inline weft_request *start_send(weft_comm *comm, int dest, int tag, Buffer &buffer,
                                bool synchronous = false) {
    weft_request *request = nullptr;
    if (buffer.contiguous()) {
        const auto send = synchronous ? weft_issend : weft_isend;
        check(send(comm, dest, tag, buffer.data(), buffer.size, &request));
    } else {
        const auto send = synchronous ? weft_issend_packed : weft_isend_packed;
        check(send(comm, dest, tag, &buffer_packer, &buffer, buffer.size, &request));
    }
    return request;
}

inline weft_request *start_receive(weft_comm *comm, int source, int tag, Buffer &buffer) {
    weft_request *request = nullptr;
    check(buffer.contiguous()
              ? weft_irecv(comm, source, tag, buffer.data(), buffer.size, &request)
              : weft_irecv_packed(comm, source, tag, &buffer_packer, &buffer, buffer.size, &request));
    return request;
}

/// A range of a buffer's packed form.
struct Slice {
    const Buffer *buffer = nullptr;
    int64_t offset = 0;
    int64_t size = 0;

    void *data() const { return reinterpret_cast<void *>(bits(buffer->data()) + offset); }
};

inline constexpr weft_packer slice_packer = {
    [](void *context, uint64_t offset, void *piece, size_t size) {
        const auto &[buffer, start, length] = *static_cast<Slice *>(context);
        pack(*buffer->type->layout, buffer->address, start + offset, piece, size);
    },
    [](void *context, uint64_t offset, const void *piece, size_t size) {
        const auto &[buffer, start, length] = *static_cast<Slice *>(context);
        unpack(*buffer->type->layout, buffer->address, start + offset, piece, size);
    },
};

inline weft_request *start_send(weft_comm *comm, int dest, int tag, Slice &slice) {
    weft_request *request = nullptr;
    check(slice.buffer->contiguous()
              ? weft_isend(comm, dest, tag, slice.data(), slice.size, &request)
              : weft_isend_packed(comm, dest, tag, &slice_packer, &slice, slice.size, &request));
    return request;
}

inline weft_request *start_receive(weft_comm *comm, int source, int tag, Slice &slice) {
    weft_request *request = nullptr;
    check(slice.buffer->contiguous()
              ? weft_irecv(comm, source, tag, slice.data(), slice.size, &request)
              : weft_irecv_packed(comm, source, tag, &slice_packer, &slice, slice.size, &request));
    return request;
}

/// Takes back a transfer whose partner could not be started, so that its buffer can go.
inline void withdraw(weft_request *request) {
    if (request) { weft_cancel(request); }
    weft_wait(&request, nullptr);
}

} // namespace weft::mpi
