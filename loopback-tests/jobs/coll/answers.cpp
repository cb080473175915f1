// Every collective through weft.h, against a serial answer. The environment chooses the plugins.
#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "job.hpp"

namespace {

using Words = std::vector<uint32_t>;
constexpr size_t word = sizeof(uint32_t);
constexpr uint32_t untouched = 0xdeadbeef;

/// What the process with this world rank contributes, for the rank `to` if that matters.
Words pattern(int process, size_t count, int to = 0) {
    Words words(count);
    uint32_t *data = words.data();
    for (uint32_t i = 0; i < count; ++i) {
        data[i] = (i * 2654435761U + to * 97 + process * 40503) * 2 + 1;
    }
    return words;
}

void append(Words &words, const Words &more) { words.insert(words.end(), more.begin(), more.end()); }

/// Multiplies upper triangular 2 x 2 matrices, which do not commute and do not divide a cache line.
void multiply(void * /*context*/, const void *in, void *inout, uint64_t count) {
    const auto *a = static_cast<const uint32_t *>(in);
    for (auto *b = static_cast<uint32_t *>(inout); count-- > 0; a += 3, b += 3) {
        b[1] = a[0] * b[1] + a[1] * b[2];
        b[0] *= a[0];
        b[2] *= a[2];
    }
}

/// One collective call to make and check.
struct Trial {
    weft_comm *comm;
    std::vector<int> sources{}; ///< World ranks of those whose data this rank gets.
    int rank = weft_comm_rank(comm);
    int size = weft_comm_size(comm);
    bool inter = weft_comm_remote_size(comm) > 0;
    size_t count = 0; ///< Words: a multiple of 3.
    bool in_place = false;
    int root = 0;
    const weft_op *op = nullptr;
    size_t op_words = 1;

    [[nodiscard]] int peers() const { return static_cast<int>(sources.size()); }
    [[nodiscard]] bool is_root() const { return inter ? root == WEFT_ROOT_HERE : root == rank; }
    [[nodiscard]] bool faces_root() const { return root >= 0; }

    /// For the v forms. Some blocks are empty.
    [[nodiscard]] size_t uneven(int process) const { return count * ((process + 1) % 3); }

    /// The reduction over the first `ranks` sources.
    [[nodiscard]] Words reduced(size_t words, int ranks) const {
        Words result = pattern(sources[0], words);
        for (int source = 1; source < ranks; ++source) {
            Words next = pattern(sources[source], words);
            EXPECT_OK(weft_reduce_local(result.data(), next.data(), words / op_words, op));
            result.swap(next);
        }
        return result;
    }

    /// Lays the peers' blocks out backwards, with a gap before each.
    Words spread(const std::function<Words(int)> &block, std::vector<weft_block> &blocks) const {
        Words words;
        blocks.resize(peers());
        for (int peer = peers(); peer-- > 0;) {
            words.push_back(untouched);
            const Words part = block(peer);
            blocks[peer] = {static_cast<int64_t>(words.size() * word), part.size() * word};
            append(words, part);
        }
        return words;
    }

    [[nodiscard]] Words joined(const std::function<Words(int)> &block) const {
        Words words;
        for (int peer = 0; peer < peers(); ++peer) { append(words, block(peer)); }
        return words;
    }

    /// Makes the call, blocking or not, and compares all of its output and a word beyond. In place,
    /// `input` is put at `offset` of the output.
    void check(const Words &input, const Words &expected,
               const std::function<weft_error(const void *, void *, weft_request **)> &call,
               size_t offset = 0) const {
        const size_t used = std::max(expected.size(), in_place ? offset + input.size() : 0);
        Words output(used + 1, untouched);
        if (in_place) { std::copy(input.begin(), input.end(), output.data() + offset); }
        weft_request *request = nullptr;
        ASSERT_OK(call(in_place ? WEFT_IN_PLACE : input.data(), output.data(),
                       (count + world_rank()) % 2 == 0 ? &request : nullptr));
        ASSERT_OK(weft_wait(&request, nullptr));
        ASSERT_TRUE(std::equal(expected.begin(), expected.end(), output.begin()) &&
                    output.back() == untouched)
            << "rank " << rank << " of " << size << ", " << count << " words, root " << root
            << ", in place " << in_place << ", " << op_words << " words an element";
    }
};

enum Scope { world, every_size, long_vectors, two_groups };
enum Variation : unsigned { plain = 0, roots = 1, operators = 2 };

class Answer : public testing::TestWithParam<Scope> {
protected:
    /// Calls `body` for each communicator and count of the scope, and each variation.
    static void each(unsigned variations, const std::function<void(const Trial &)> &body) {
        const std::vector<size_t> counts =
            GetParam() == long_vectors ? std::vector<size_t>{150003} : std::vector<size_t>{0, 3, 1503};
        weft_op *matrices = nullptr;
        ASSERT_OK(weft_op_create(multiply, nullptr, 3 * word, 0, &matrices));
        for (Trial trial : communicators()) {
            for (const size_t count : counts) {
                for (const int root : root_arguments(trial, variations)) {
                    for (int form = 0; form < ((variations & operators) != 0 ? 4 : 2); ++form) {
                        const bool has_both_buffers = (variations & roots) == 0 || root == trial.rank;
                        trial.count = count;
                        trial.root = root;
                        trial.in_place = form % 2 == 1 && !trial.inter && has_both_buffers;
                        trial.op = form < 2 ? weft_op_builtin(WEFT_SUM, WEFT_UINT32) : matrices;
                        trial.op_words = form < 2 ? 1 : 3;
                        body(trial);
                    }
                }
            }
            ASSERT_OK(weft_comm_free(trial.comm));
        }
        weft_op_free(matrices);
    }

private:
    /// Those that this process belongs to.
    static std::vector<Trial> communicators() {
        std::vector<Trial> trials;
        for (int size = GetParam() == every_size ? 1 : world_size(); size <= world_size(); ++size) {
            if (world_rank() >= size) { continue; }
            std::vector<int> ranks(size);
            std::iota(ranks.begin(), ranks.end(), 0);
            std::vector<int> others;
            if (GetParam() == two_groups) {
                others.assign(ranks.begin() + size / 3 + 1, ranks.end());
                ranks.resize(size / 3 + 1);
                if (world_rank() >= others[0]) { ranks.swap(others); }
            }
            weft_comm *comm = nullptr;
            EXPECT_OK(weft_comm_from_ranks(weft_world(), ranks.data(), std::ssize(ranks), 0, &comm));
            if (weft_comm *local = comm; !others.empty()) {
                EXPECT_OK(weft_intercomm_create(local, 0, weft_world(), others[0], 0, &comm));
                EXPECT_OK(weft_comm_free(local));
            }
            trials.push_back({comm, others.empty() ? ranks : others});
        }
        return trials;
    }

    static std::vector<int> root_arguments(const Trial &trial, unsigned variations) {
        if ((variations & roots) == 0) { return {0}; }
        if (GetParam() == long_vectors) { return {trial.size / 2}; }
        std::vector<int> arguments;
        for (int process = 0; process < (trial.inter ? world_size() : trial.size); ++process) {
            const int root = process - trial.sources[0];
            const int here = process == world_rank() ? WEFT_ROOT_HERE : WEFT_ROOT_ELSEWHERE;
            arguments.push_back(root >= 0 && root < trial.peers() ? root : here);
        }
        return arguments;
    }
};

// Nobody may leave before the last has come, so a message sent after the barrier cannot be there yet.
TEST_P(Answer, Barrier) {
    each(roots, [](const Trial &t) {
        if (t.count > 0 && GetParam() != long_vectors) { return; }
        if (t.is_root()) {
            for (int look = 0, found = 0; look < 20; ++look) {
                ASSERT_OK(weft_probe(t.comm, WEFT_ANY_SOURCE, 0, &found, nullptr, nullptr));
                ASSERT_EQ(found, 0);
            }
        }
        ASSERT_OK(weft_barrier(t.comm, nullptr));
        if (t.faces_root() && !t.is_root()) { ASSERT_OK(weft_send(t.comm, t.root, 0, nullptr, 0)); }
        for (int left = t.inter ? 0 : 1; t.is_root() && left < t.peers(); ++left) {
            ASSERT_OK(weft_recv(t.comm, WEFT_ANY_SOURCE, 0, nullptr, 0, nullptr));
        }
    });
}

TEST_P(Answer, Bcast) {
    each(roots, [](const Trial &t) {
        const Words expected = t.faces_root() ? pattern(t.sources[t.root], t.count) : Words();
        Words own = pattern(world_rank(), t.count);
        t.check(own, t.is_root() ? Words() : expected, [&](auto, void *out, auto request) {
            return weft_bcast(t.comm, t.is_root() ? own.data() : out, t.count * word, t.root, request);
        });
    });
}

TEST_P(Answer, Reduce) {
    each(roots | operators, [](const Trial &t) {
        const Words expected = t.is_root() ? t.reduced(t.count, t.peers()) : Words();
        t.check(pattern(world_rank(), t.count), expected, [&](auto in, auto out, auto request) {
            return weft_reduce(t.comm, in, t.is_root() ? out : nullptr, t.count / t.op_words, t.op,
                               t.root, request);
        });
    });
}

TEST_P(Answer, Allreduce) {
    each(operators, [](const Trial &t) {
        const Words expected = t.reduced(t.count, t.peers());
        t.check(pattern(world_rank(), t.count), expected, [&](auto in, auto out, auto request) {
            return weft_allreduce(t.comm, in, out, t.count / t.op_words, t.op, request);
        });
    });
}

TEST_P(Answer, ReduceScatter) {
    each(operators, [](const Trial &t) {
        // Both groups of an intercommunicator need the same total, so the last rank takes the rest.
        const size_t total = t.count * (world_size() + 1);
        std::vector<uint64_t> counts(t.size, total / t.op_words);
        for (int rank = 0; rank + 1 < t.size; ++rank) {
            counts.back() -= counts[rank] = t.uneven(rank) / t.op_words;
        }
        const Words sums = t.reduced(total, t.peers());
        const uint32_t *first = sums.data() + std::reduce(&counts[0], &counts[t.rank]) * t.op_words;
        t.check(pattern(world_rank(), total), Words(first, first + counts[t.rank] * t.op_words),
                [&](auto in, auto out, auto request) {
                    return weft_reduce_scatter(t.comm, in, out, counts.data(), t.op, request);
                });
    });
}

TEST_P(Answer, Scan) {
    each(operators, [](const Trial &t) {
        Words own = pattern(world_rank(), t.count);
        if (t.inter) {
            ASSERT_NE(weft_scan(t.comm, own.data(), own.data(), 0, t.op, nullptr), WEFT_SUCCESS);
            return;
        }
        t.check(own, t.reduced(t.count, t.rank + 1), [&](auto in, auto out, auto request) {
            return weft_scan(t.comm, in, out, t.count / t.op_words, t.op, request);
        });
        const Words left_alone = t.in_place ? own : Words(t.count, untouched);
        t.check(own, t.rank > 0 ? t.reduced(t.count, t.rank) : left_alone,
                [&](auto in, auto out, auto request) {
                    return weft_exscan(t.comm, in, out, t.count / t.op_words, t.op, request);
                });
    });
}

TEST_P(Answer, Gather) {
    each(roots, [](const Trial &t) {
        const Words even = t.joined([&](int peer) { return pattern(t.sources[peer], t.count); });
        const auto gather = [&](auto in, auto out, auto request) {
            return weft_gather(t.comm, in, out, t.count * word, t.root, request);
        };
        t.check(pattern(world_rank(), t.count), t.is_root() ? even : Words(), gather, t.rank * t.count);

        std::vector<weft_block> blocks;
        const auto block = [&](int process) { return pattern(process, t.uneven(process)); };
        const Words uneven = t.spread([&](int peer) { return block(t.sources[peer]); }, blocks);
        const auto gatherv = [&](auto in, auto out, auto request) {
            return weft_gatherv(t.comm, in, t.uneven(world_rank()) * word, out,
                                t.is_root() ? blocks.data() : nullptr, t.root, request);
        };
        t.check(block(world_rank()), t.is_root() ? uneven : Words(), gatherv,
                t.in_place ? blocks[t.rank].offset / word : 0);
    });
}

TEST_P(Answer, Scatter) {
    each(roots, [](const Trial &t) {
        const bool gets = t.faces_root() && !t.in_place;
        const auto target = [&](void *out) { return t.in_place ? WEFT_IN_PLACE : out; };
        const Words even = t.joined([&](int peer) { return pattern(t.sources[peer], t.count); });
        t.check({}, pattern(world_rank(), gets ? t.count : 0), [&](auto, auto out, auto request) {
            return weft_scatter(t.comm, even.data(), target(out), t.count * word, t.root, request);
        });

        std::vector<weft_block> blocks;
        const auto block = [&](int process) { return pattern(process, t.uneven(process)); };
        const Words uneven = t.spread([&](int peer) { return block(t.sources[peer]); }, blocks);
        t.check({}, gets ? block(world_rank()) : Words(), [&](auto, auto out, auto request) {
            return weft_scatterv(t.comm, uneven.data(), t.is_root() ? blocks.data() : nullptr,
                                 target(out), t.uneven(world_rank()) * word, t.root, request);
        });
    });
}

TEST_P(Answer, Allgather) {
    each(plain, [](const Trial &t) {
        // The groups of an intercommunicator give different amounts.
        const size_t given = t.inter ? t.count * t.size : t.count;
        const size_t taken = t.inter ? t.count * t.peers() : t.count;
        const auto allgather = [&](auto in, auto out, auto request) {
            return weft_allgather(t.comm, in, given * word, out, taken * word, request);
        };
        t.check(pattern(world_rank(), given),
                t.joined([&](int peer) { return pattern(t.sources[peer], taken); }), allgather,
                t.rank * t.count);

        std::vector<weft_block> blocks;
        const auto block = [&](int process) { return pattern(process, t.uneven(process)); };
        const Words uneven = t.spread([&](int peer) { return block(t.sources[peer]); }, blocks);
        const auto allgatherv = [&](auto in, auto out, auto request) {
            return weft_allgatherv(t.comm, in, t.uneven(world_rank()) * word, out, blocks.data(),
                                   request);
        };
        t.check(block(world_rank()), uneven, allgatherv, t.in_place ? blocks[t.rank].offset / word : 0);
    });
}

TEST_P(Answer, Alltoall) {
    each(plain, [](const Trial &t) {
        t.check(t.joined([&](int peer) { return pattern(world_rank(), t.count, peer); }),
                t.joined([&](int peer) { return pattern(t.sources[peer], t.count, t.rank); }),
                [&](auto in, auto out, auto request) {
                    return weft_alltoall(t.comm, in, t.count * word, out, t.count * word, request);
                });

        std::vector<weft_block> blocks;
        const auto count = [&](int peer) { return t.uneven(world_rank() + t.sources[peer]); };
        t.check(
            t.spread([&](int peer) { return pattern(world_rank(), count(peer), peer); }, blocks),
            t.spread([&](int peer) { return pattern(t.sources[peer], count(peer), t.rank); }, blocks),
            [&](auto in, auto out, auto request) {
                return weft_alltoallv(t.comm, in, blocks.data(), out, blocks.data(), request);
            });
    });
}

INSTANTIATE_TEST_SUITE_P(World, Answer, testing::Values(world));
INSTANTIATE_TEST_SUITE_P(EverySize, Answer, testing::Values(every_size));
INSTANTIATE_TEST_SUITE_P(Long, Answer, testing::Values(long_vectors));
INSTANTIATE_TEST_SUITE_P(Inter, Answer, testing::Values(two_groups));

} // namespace
