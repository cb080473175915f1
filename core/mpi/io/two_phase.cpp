// Collective calls. The ranks tell each other what they will touch. If their pieces interleave, the
// file is dealt out in chunks to a few aggregators, which exchange the data with them and make large
// requests.
//
// Only that first step is a collective. The rest are messages with the call's own tags, so several
// calls may be under way. A failure stops no rank, since the others would wait for it.
#include "chunk.hpp"
#include "file_access.hpp"
#include "point_to_point/transfer.hpp"

#include <list>
#include <map>
#include <set>

namespace weft::mpi {
namespace {

/// What a rank will touch.
struct Reach {
    int64_t begin = 0, end = 0; ///< Offsets.
    int64_t bytes = 0;
    int64_t pieces = 0; ///< An estimate.
    int64_t must_be_alone = 0;
    Tuning tuning;
};

struct Chunk {
    int64_t begin, end;

    bool meets(const Reach &reach) const { return reach.begin < end && begin < reach.end; }
};

/// How the file is dealt out.
struct Deal {
    int64_t start = 0, chunk_size = 1, aggregators = 1, rounds = 0;

    Chunk chunk(int64_t round, int64_t aggregator) const {
        const int64_t begin = start + (round * aggregators + aggregator) * chunk_size;
        return {begin, begin + chunk_size};
    }
};

int64_t divide_up(int64_t amount, int64_t unit) { return (amount + unit - 1) / unit; }

Reach reach_of(FileAccess &access) {
    const View &view = *access.view;
    Reach reach;
    reach.tuning = access.file->tuning;
    reach.must_be_alone = view.representation.form != Representation::Form::native;
    if (access.size == 0) { return reach; }
    reach.must_be_alone |= !view.ascending;
    if (reach.must_be_alone) { return reach; }

    constexpr size_t sample = 64;
    std::vector<weft_block> runs;
    const int64_t listed = view.list(access.position, access.size, runs, sample);
    reach.bytes = access.size;
    reach.pieces = access.size / (listed / std::ssize(runs));
    reach.begin = runs[0].offset;
    reach.end = view.offset_of(access.position + access.size - 1) + 1;
    return reach;
}

bool interleave(std::vector<Reach> reaches) {
    std::ranges::sort(reaches, {}, &Reach::begin);
    return std::ranges::adjacent_find(reaches, [](const Reach &a, const Reach &b) {
               return b.begin < a.end;
           }) != reaches.end();
}

Deal deal_out(int64_t begin, int64_t end, const Tuning &tuning) {
    constexpr int64_t page = 4096;
    const int64_t unit =
        std::min(tuning.striping_unit > 0 ? tuning.striping_unit : page, tuning.buffer_size);
    Deal deal;
    deal.start = begin - begin % unit;
    deal.aggregators = tuning.aggregators;
    deal.chunk_size = unit * std::min(tuning.buffer_size / unit,
                                      divide_up(divide_up(end - deal.start, deal.aggregators), unit));
    deal.rounds = divide_up(end - deal.start, deal.chunk_size * deal.aggregators);
    return deal;
}

/// Empty if each rank does better alone. All come to the same answer.
std::optional<Deal> decide(std::vector<Reach> reaches, bool writing) {
    const Tuning tuning = reaches[0].tuning;
    const Tuning::Choice choice = writing ? tuning.write : tuning.read;
    if (choice == Tuning::disable || std::ranges::any_of(reaches, &Reach::must_be_alone)) { return {}; }
    std::erase_if(reaches, [](const Reach &reach) { return reach.bytes == 0; });
    if (reaches.empty()) { return {}; }

    int64_t bytes = 0, pieces = 0;
    for (const Reach &reach : reaches) {
        bytes += reach.bytes;
        pieces += reach.pieces;
    }
    const Deal deal = deal_out(std::ranges::min(reaches, {}, &Reach::begin).begin,
                               std::ranges::max(reaches, {}, &Reach::end).end, tuning);
    // Most rounds would be empty if the pieces lay far apart.
    constexpr int64_t few_rounds = 64;
    const bool scattered = deal.rounds > few_rounds + bytes / deal.chunk_size + pieces / 8;
    // A piece that is long beside a chunk makes a good request as it is.
    const bool pays = interleave(reaches) && pieces > std::ssize(reaches) &&
                      bytes / pieces < std::max<int64_t>(tuning.buffer_size / 8, 16 << 10);
    return (choice == Tuning::enable || pays) && !scattered ? std::optional(deal) : std::nullopt;
}

/// What a rank tells an aggregator first in each round.
struct Summary {
    int64_t strides = 0, bytes = 0;
};

/// This rank's part in another's chunk.
struct Contribution {
    Summary summary;
    Strides strides;
    Slice data;
};

/// Another's part in this rank's chunk.
struct Guest {
    int rank;
    Summary summary{};
    Portion portion{};
};

class Aggregation {
public:
    Aggregation(FileAccess &access, int first_tag, std::vector<Reach> reaches, const Deal &deal)
        : access_(access), file_(*access.file), comm_(file_.comm.native()), first_tag_(first_tag),
          reaches_(std::move(reaches)), deal_(deal),
          own_place_(std::ranges::find(file_.aggregators, file_.rank) - file_.aggregators.begin()) {
        check(weft_packer_set_background(&portion_packer));
    }

    enum Tag { summary_tag, strides_tag, data_tag, verdict_tag, tag_count };

    // The steps of a round, in order. A read has the disk before the data.
    weft_request *send_contributions(int64_t round);
    weft_request *receive_strides();
    weft_request *exchange_data();
    weft_request *use_disk();
    weft_request *finish_round();

    // After the last round.
    weft_request *exchange_verdicts();
    void adopt_verdicts();

private:
    using Requests = std::vector<weft_request *>;

    void send(int rank, Tag tag, const void *data, size_t size, Requests &requests) const {
        check(weft_isend(comm_, rank, first_tag_ + tag, data, size, &requests.emplace_back()));
    }

    void receive(int rank, Tag tag, void *data, size_t size, Requests &requests) const {
        check(weft_irecv(comm_, rank, first_tag_ + tag, data, size, &requests.emplace_back()));
    }

    void contribute(int aggregator, Chunk chunk);
    void write_chunk() const;
    void read_chunk() const;

    FileAccess &access_;
    File &file_;
    weft_comm *comm_;
    int first_tag_;
    std::vector<Reach> reaches_;
    Deal deal_;
    int64_t own_place_; ///< Among the aggregators, if it is less than their number.

    int64_t contributed_ = 0;
    std::list<Contribution> contributions_;
    Requests outgoing_;
    std::map<int, Cause> verdicts_; ///< From each aggregator that has had data of this rank.

    Chunk chunk_{};
    Bytes memory_;
    std::list<Guest> guests_;
    std::set<int> served_,
        failed_; ///< All the ranks that it has had data of, and those that it let down.
    Cause disk_failure_{};
};

/// Chunks come in the order of their offsets, so each takes the next of this rank's bytes.
void Aggregation::contribute(int aggregator, Chunk chunk) {
    const View &view = *access_.view;
    const int64_t from = access_.position + contributed_;
    const int64_t size = view.position_of(chunk.end, from, access_.position + access_.size) - from;
    Contribution &part = contributions_.emplace_back();
    part.strides = strides_of(*view.tile, view.displacement - chunk.begin, from, size);
    part.summary = {std::ssize(part.strides), size};
    part.data = {&access_.buffer, contributed_, size};
    contributed_ += size;

    send(aggregator, summary_tag, &part.summary, sizeof part.summary, outgoing_);
    if (size == 0) { return; }
    verdicts_.try_emplace(aggregator);
    send(aggregator, strides_tag, part.strides.data(), part.strides.size() * sizeof(Stride), outgoing_);
    outgoing_.push_back(access_.writing
                            ? start_send(comm_, aggregator, first_tag_ + data_tag, part.data)
                            : start_receive(comm_, aggregator, first_tag_ + data_tag, part.data));
}

weft_request *Aggregation::send_contributions(int64_t round) {
    contributions_.clear();
    guests_.clear();
    for (int64_t place = 0; place < deal_.aggregators; ++place) {
        const Chunk chunk = deal_.chunk(round, place);
        if (chunk.meets(reaches_[file_.rank])) { contribute(file_.aggregators[place], chunk); }
    }
    if (own_place_ >= deal_.aggregators) { return nullptr; }

    chunk_ = deal_.chunk(round, own_place_);
    Requests summaries;
    for (int rank = 0; rank < std::ssize(reaches_); ++rank) {
        if (!chunk_.meets(reaches_[rank])) { continue; }
        receive(rank, summary_tag, &guests_.emplace_back(Guest{rank}).summary, sizeof(Summary),
                summaries);
    }
    return join(summaries);
}

weft_request *Aggregation::receive_strides() {
    guests_.remove_if([](const Guest &guest) { return guest.summary.bytes == 0; });
    if (!memory_ && !guests_.empty()) { memory_ = allocate(deal_.chunk_size); }
    Requests lists;
    for (Guest &guest : guests_) {
        Strides &strides = guest.portion.strides;
        guest.portion.chunk = memory_.get();
        strides.resize(guest.summary.strides);
        receive(guest.rank, strides_tag, strides.data(), strides.size() * sizeof(Stride), lists);
        served_.insert(guest.rank);
    }
    return join(lists);
}

weft_request *Aggregation::exchange_data() {
    guests_.remove_if(
        [](const Guest &guest) { return guest.portion.strides.back().count == 0; }); // It has died.
    Requests transfers;
    for (Guest &guest : guests_) {
        const auto transfer = access_.writing ? weft_irecv_packed : weft_isend_packed;
        check(transfer(comm_, guest.rank, first_tag_ + data_tag, &portion_packer, &guest.portion,
                       guest.summary.bytes, &transfers.emplace_back()));
    }
    return join(transfers);
}

/// The gaps are neither read nor written, since another process may be writing them.
void Aggregation::write_chunk() const {
    Coverage coverage(deal_.chunk_size);
    for (const Guest &guest : guests_) { coverage.add(guest.portion.strides); }
    coverage.each_range([&](int64_t begin, int64_t end) {
        file_.storage.write(memory_.get() + begin, end - begin, chunk_.begin + begin);
    });
}

void Aggregation::read_chunk() const {
    int64_t begin = deal_.chunk_size, end = 0;
    for (const Guest &guest : guests_) {
        begin = std::min<int64_t>(begin, guest.portion.strides.front().at);
        end = std::max(end, guest.portion.strides.back().end());
    }
    if (file_.storage.read(memory_.get() + begin, end - begin, chunk_.begin + begin) < end - begin) {
        fail(MPI_ERR_IO, "%s has shrunk while it was read", file_.storage.path.c_str());
    }
}

weft_request *Aggregation::use_disk() {
    if (guests_.empty()) { return nullptr; }
    return access_.on_disk([this] {
        const std::optional<Cause> cause = failure_of([&] {
            if (access_.message_error) {
                fail(MPI_ERR_PROC_ABORTED, "a rank's data did not reach its aggregator");
            }
            access_.writing ? write_chunk() : read_chunk();
        });
        if (!cause) { return; }
        if (failed_.empty()) { disk_failure_ = *cause; }
        for (const Guest &guest : guests_) { failed_.insert(guest.rank); }
    });
}

weft_request *Aggregation::finish_round() {
    Requests requests = std::exchange(outgoing_, {});
    return join(requests);
}

/// An empty verdict is a success. It also tells a writer that its data is in the file.
weft_request *Aggregation::exchange_verdicts() {
    for (auto &[aggregator, verdict] : verdicts_) {
        receive(aggregator, verdict_tag, &verdict, sizeof verdict, outgoing_);
    }
    for (const int rank : served_) {
        send(rank, verdict_tag, &disk_failure_, failed_.contains(rank) ? sizeof disk_failure_ : 0,
             outgoing_);
    }
    return finish_round();
}

void Aggregation::adopt_verdicts() {
    for (const auto &[aggregator, verdict] : verdicts_) {
        if (verdict.code != MPI_SUCCESS) {
            fail(verdict.code, "on rank %d, %s", aggregator, verdict.text);
        }
    }
    access_.moved = access_.message_error ? 0 : access_.size;
}

/// A read ends where the file does, so that each rank knows its count beforehand.
void stop_at_end(FileAccess &access) {
    const View &view = *access.view;
    if (access.writing || !view.ascending || view.representation.form != Representation::Form::native) {
        return;
    }
    const int64_t end = access.file->storage.size();
    access.size =
        view.position_of(end, access.position, access.position + access.size) - access.position;
}

} // namespace

Script two_phase(FileAccess &access) {
    File &file = *access.file;
    constexpr unsigned distinct_calls = INT_MAX / Aggregation::tag_count;
    const int first_tag =
        static_cast<int>(file.collective_calls++ % distinct_calls) * Aggregation::tag_count;

    access.failure = failure_of([&] { stop_at_end(access); });
    if (access.failure) { access.size = 0; }
    const Reach own = reach_of(access);
    std::vector<Reach> reaches(file.members.size());
    weft_request *survey = nullptr;
    check(weft_allgather(file.comm.native(), &own, sizeof own, reaches.data(), sizeof own, &survey));
    co_yield survey;
    if (access.message_error) { co_return; }

    const std::optional<Deal> deal = decide(reaches, access.writing);
    if (!deal) {
        co_yield access.move_alone();
        co_return;
    }
    Aggregation aggregation(access, first_tag, std::move(reaches), *deal);
    for (int64_t round = 0; round < deal->rounds; ++round) {
        co_yield aggregation.send_contributions(round);
        co_yield aggregation.receive_strides();
        if (!access.writing) { co_yield aggregation.use_disk(); }
        co_yield aggregation.exchange_data();
        if (access.writing) { co_yield aggregation.use_disk(); }
        co_yield aggregation.finish_round();
    }
    co_yield aggregation.exchange_verdicts();
    aggregation.adopt_verdicts();
}

} // namespace weft::mpi
