#include "loops.hpp"

#include <mpi.h>

#include <array>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>
#include <vector>
#include <weft/weft.hpp>

#include "background.hpp"
#include "floor.h"

namespace weft::bench {
namespace {

weft_comm *all;
int rank;
int ranks;
char *outgoing;
char *incoming;

/// Page-aligned buffers that have been touched, as in other benchmarks of MPI.
void reserve(size_t size) {
    constexpr size_t page = 4096;
    static std::vector<char> storage;
    const size_t each = (size / page + 1) * page;
    if (storage.size() < 2 * each + page) { storage.assign(2 * each + page, 0); }
    outgoing = storage.data() + (page - reinterpret_cast<uintptr_t>(storage.data()) % page);
    incoming = outgoing + each;
}

struct Native {
    using Request = weft_request *;
    static void send(int to, size_t size) { check(weft_send(all, to, 0, outgoing, size)); }
    static void recv(int from, size_t size) { check(weft_recv(all, from, 0, incoming, size, nullptr)); }
    static void isend(char *data, size_t size, Request *r) {
        check(weft_isend(all, 1, 0, data, size, r));
    }
    static void irecv(char *data, size_t size, Request *r) {
        check(weft_irecv(all, 0, 0, data, size, r));
    }
    static void wait_all(Request *requests) { check(weft_wait_all(window, requests, nullptr)); }
};

struct Mpi {
    using Request = MPI_Request;
    static void send(int to, int size) { MPI_Send(outgoing, size, MPI_BYTE, to, 0, MPI_COMM_WORLD); }
    static void recv(int from, int size) {
        MPI_Recv(incoming, size, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    static void isend(char *data, int size, Request *r) {
        MPI_Isend(data, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, r);
    }
    static void irecv(char *data, int size, Request *r) {
        MPI_Irecv(data, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, r);
    }
    static void wait_all(Request *requests) { MPI_Waitall(window, requests, MPI_STATUSES_IGNORE); }
};

void expect_stamp(const char *byte, long turn) {
    if (*byte != static_cast<char>(turn)) { weft_abort(1, "a message arrived with the wrong data"); }
}

template <class Api> void ping_pong(size_t size, long count) {
    for (long turn = 0; turn < count; ++turn) {
        outgoing[size - 1] = static_cast<char>(turn);
        if (rank == 0) { Api::send(1, size); }
        Api::recv(1 - rank, size);
        if (rank == 1) { Api::send(0, size); }
        expect_stamp(incoming + size - 1, turn);
    }
}

template <class Api> void stream(size_t size, long count) {
    std::array<typename Api::Request, window> requests{};
    for (long turn = 0; turn < count; ++turn) {
        outgoing[window * size - 1] = static_cast<char>(turn);
        for (size_t i = 0; i < window; ++i) {
            rank == 0 ? Api::isend(outgoing + i * size, size, &requests[i])
                      : Api::irecv(incoming + i * size, size, &requests[i]);
        }
        Api::wait_all(requests.data());
        rank == 0 ? Api::recv(1, 0) : Api::send(0, 0);
        if (rank == 1) { expect_stamp(incoming + window * size - 1, turn); }
    }
}

/// Rank 1 receives. One side queues `length` tags in rising order, and the other takes them falling.
void match_in_reverse(int length, bool posted) {
    std::vector<weft_request *> requests(length);
    const bool queues = rank == (posted ? 1 : 0);
    if (!queues) { Native::recv(1 - rank, 0); }
    for (int i = 0; i < length; ++i) {
        const int tag = queues ? 1 + i : length - i;
        check(rank == 0 ? weft_isend(all, 1, tag, outgoing, 8, &requests[i])
                        : weft_irecv(all, 0, tag, incoming + size_t{8} * i, 8, &requests[i]));
    }
    if (queues) { Native::send(1 - rank, 0); }
    check(weft_wait_all(length, requests.data(), nullptr));
}

void repeat(Loop loop, size_t size, long count) {
    const weft_op *sum = op<double>(WEFT_SUM);
    const auto times = [count](auto step) {
        for (long turn = 0; turn < count; ++turn) { step(turn); }
    };
    switch (loop) {
    case Loop::barrier: return times([](long) { check(weft_barrier(all, nullptr)); });
    case Loop::allreduce:
        return times(
            [&](long) { check(weft_allreduce(all, outgoing, incoming, size / 8, sum, nullptr)); });
    case Loop::bcast: // The root moves on, or the calls would overlap.
        return times([&](long turn) { check(weft_bcast(all, incoming, size, turn % ranks, nullptr)); });
    case Loop::alltoall:
        return times([&](long) { check(weft_alltoall(all, outgoing, size, incoming, size, nullptr)); });
    default: break;
    }
    if (rank > 1) { return; }
    switch (loop) {
    case Loop::latency: return ping_pong<Native>(size, count);
    case Loop::stream: return stream<Native>(size, count);
    case Loop::mpi_latency: return ping_pong<Mpi>(size, count);
    case Loop::mpi_stream: return stream<Mpi>(size, count);
    case Loop::line: return floor_line(count);
    case Loop::socket: return floor_socket(outgoing, incoming, size, count);
    case Loop::copy: return floor_copy(outgoing, incoming, size, rank == 0 ? count : 0);
    default:
        return times(
            [&](long) { match_in_reverse(static_cast<int>(size), loop == Loop::match_posted); });
    }
}

double time_loop(Loop loop, size_t size, long count) {
    const bool streams = loop == Loop::stream || loop == Loop::mpi_stream;
    const bool returns = loop == Loop::latency || loop == Loop::mpi_latency || loop == Loop::line ||
                         loop == Loop::socket;
    const bool matches = loop == Loop::match_posted || loop == Loop::match_unexpected;
    const size_t buffer = size * (streams ? window : matches ? 8 : loop == Loop::alltoall ? ranks : 1);
    reserve(buffer);
    // Stamps of earlier loops would be denormal numbers to a reduction.
    if (loop == Loop::allreduce) { std::memset(outgoing, 0, size); }

    repeat(loop, size, (count + 2) / 4);
    check(weft_barrier(all, nullptr));
    const auto start = std::chrono::steady_clock::now();
    repeat(loop, size, count);
    const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;

    std::array slowest{taken.count() / static_cast<double>(count * (streams   ? window
                                                                    : returns ? 2
                                                                              : 1))};
    world().allreduce(slowest, WEFT_MAX);
    return slowest[0];
}

struct Mapping {
    uint64_t host;
    uint64_t inode;
    uint64_t extent;
};

std::vector<Mapping> shared_mappings() {
    std::vector<Mapping> mappings;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        uint64_t first = 0;
        uint64_t end = 0;
        uint64_t offset = 0;
        uint64_t inode = 0;
        if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*3cs %" SCNx64 " %*s %" SCNu64, &first,
                        &end, &offset, &inode) == 4 &&
            line.find(FLOOR_MEMORY_NAME) == line.npos) {
            mappings.push_back({weft_host_id(), inode, offset + end - first});
        }
    }
    return mappings;
}

/// Counts each shared file once, as far as any rank maps it, whether or not it was touched.
double shared_memory_per_rank(size_t largest) {
    const Comm comm = world().dup();
    reserve(largest);
    for (size_t size = largest; size > 0; size /= 16) {
        for (int distance = 1; distance < ranks; ++distance) {
            const Request send = comm.isend((rank + distance) % ranks, 0, std::span(outgoing, size));
            comm.recv((rank + ranks - distance) % ranks, 0, std::span(incoming, size));
        }
    }
    const std::vector<Mapping> mine = shared_mappings();
    const Request report = comm.isend(0, 1, mine);
    std::map<std::pair<uint64_t, uint64_t>, uint64_t> files;
    for (int sender = 0; rank == 0 && sender < ranks; ++sender) {
        std::vector<Mapping> theirs(comm.probe(sender, 1).size / sizeof(Mapping));
        comm.recv(sender, 1, theirs);
        for (const auto &[host, inode, extent] : theirs) {
            files[{host, inode}] = std::max(files[{host, inode}], extent);
        }
    }
    double total = 0;
    for (const auto &[file, extent] : files) { total += static_cast<double>(extent); }
    return total / ranks / (1 << 20);
}

struct Order {
    Loop loop = Loop::none;
    size_t size = 0;
    long count = 0;
};

Order share(Order order) {
    world().bcast(std::span(&order, 1), 0);
    return order;
}

double obey(const Order &order) {
    switch (order.loop) {
    case Loop::blocked: return cpu_while_blocked(all, order.size);
    case Loop::computing: return cpu_while_computing(all, order.size);
    case Loop::overlap_send: return overlap_of_send(all, order.size);
    case Loop::overlap_allreduce: return overlap_of_allreduce(all, order.size);
    case Loop::shared_memory: return shared_memory_per_rank(order.size);
    default: return time_loop(order.loop, order.size, order.count);
    }
}

} // namespace

Pair meet() {
    check(weft_comm_dup(weft_world(), &all));
    rank = weft_comm_rank(all);
    ranks = weft_comm_size(all);
    reserve(0);

    std::vector<uint64_t> hosts(ranks);
    world().allgather(std::array{weft_host_id()}, hosts);
    const bool one_host = hosts[0] == hosts[1];
    std::array address{rank == 0 && one_host ? floor_offer() : floor_address{}};
    world().bcast(address, 0);
    if (rank > 1) { return {"", one_host}; }
    if (one_host) { floor_join(address[0]); }

    ping_pong<Native>(1, 1);
    weft_traffic traffic{};
    check(weft_traffic_to(all, 1 - rank, &traffic));
    return {traffic.transport, one_host};
}

double run(Loop loop, size_t size, long count) { return obey(share({loop, size, count})); }

void follow() {
    for (Order order = share({}); order.loop != Loop::none; order = share({})) { obey(order); }
}

void dismiss() { share({}); }

} // namespace weft::bench
