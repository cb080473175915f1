#include "arguments.hpp"

#include <algorithm>

namespace weft::mpi::fortran {
namespace {

std::pair<int, int> neighbors(int handle) {
    const auto comm = from_integer<MPI_Comm>(handle);
    int topology = MPI_UNDEFINED, rank = 0, in = 0, out = 0, weighted = 0;
    PMPI_Topo_test(comm, &topology);
    switch (topology) {
    case MPI_CART: PMPI_Cartdim_get(comm, &in); return {2 * in, 2 * in};
    case MPI_GRAPH:
        PMPI_Comm_rank(comm, &rank);
        PMPI_Graph_neighbors_count(comm, rank, &in);
        return {in, in};
    case MPI_DIST_GRAPH: PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted); return {in, out};
    default: return {0, 0};
    }
}

} // namespace

void *as_buffer(void *buffer) {
    if (buffer == &mpi_fortran_bottom_) { return MPI_BOTTOM; }
    if (buffer == &mpi_fortran_buffer_automatic_) { return MPI_BUFFER_AUTOMATIC; }
    return is_in_place(buffer) ? MPI_IN_PLACE : buffer;
}

MPI_Status *as_status(int *status) {
    const bool ignored = status == mpi_fortran_status_ignore_ || status == mpi_fortran_statuses_ignore_;
    return ignored ? MPI_STATUS_IGNORE : reinterpret_cast<MPI_Status *>(status);
}

int *as_weight(int *weights) {
    if (weights == &mpi_fortran_unweighted_) { return MPI_UNWEIGHTED; }
    return weights == &mpi_fortran_weights_empty_ ? MPI_WEIGHTS_EMPTY : weights;
}

int *as_errcode(int *codes) {
    return codes == &mpi_fortran_errcodes_ignore_ ? MPI_ERRCODES_IGNORE : codes;
}

int peers(int comm) {
    int inter = 0, size = 0;
    if (PMPI_Comm_test_inter(from_integer<MPI_Comm>(comm), &inter) != MPI_SUCCESS) { return 0; }
    (inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(from_integer<MPI_Comm>(comm), &size);
    return size;
}

int in_neighbors(int comm) { return neighbors(comm).first; }
int out_neighbors(int comm) { return neighbors(comm).second; }

bool is_root(int root, int comm) {
    int rank = 0;
    return PMPI_Comm_rank(from_integer<MPI_Comm>(comm), &rank) == MPI_SUCCESS && rank == root;
}

std::vector<MPI_Aint> widened(const int *values, int count) {
    return {values, values + std::max(count, 0)};
}

Text::Text(const char *characters, int length, Blanks blanks) : text_(characters, std::max(length, 0)) {
    text_.erase(text_.find_last_not_of(' ') + 1);
    if (blanks == Blanks::strip) { text_.erase(0, text_.find_first_not_of(' ')); }
}

TextOut::TextOut(char *characters, int length, int longest)
    : characters_(characters), length_(std::max(length, 0)),
      text_(std::max(longest, 0) + size_t{2}, ' ') {}

TextOut::~TextOut() {
    const size_t end = text_.find('\0');
    if (end == std::string::npos) { return; }
    std::fill_n(characters_, length_, ' ');
    text_.copy(characters_, std::min(end, length_));
}

char *Words::word(int number) {
    return words_.emplace_back(Text(characters_ + ptrdiff_t{number} * length_, length_)).data();
}

char **Words::command() {
    std::vector<char *> &list = lists_.emplace_back();
    for (int program = 0; program < programs_; ++program) { list.push_back(word(program)); }
    return list.data();
}

char **Words::arguments_of(int program) {
    std::vector<char *> &list = lists_.emplace_back();
    for (int number = program; *list.emplace_back(word(number)) != '\0'; number += programs_) {}
    list.back() = nullptr;
    return list.data();
}

char **Words::argv() {
    return programs_ == 0 || characters_ == &mpi_fortran_argv_null_ ? MPI_ARGV_NULL : arguments_of(0);
}

char ***Words::argvs() {
    if (characters_ == &mpi_fortran_argvs_null_) { return MPI_ARGVS_NULL; }
    for (int program = 0; program < programs_; ++program) { argvs_.push_back(arguments_of(program)); }
    return argvs_.data();
}

} // namespace weft::mpi::fortran
