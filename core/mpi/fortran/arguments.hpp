// From Fortran's arguments to C's. A class is made as a temporary in the call, and writes its result
// back as it ends.
#pragma once

#include "sentinels.hpp"

#include <list>
#include <string>
#include <vector>

extern "C" {
#pragma GCC visibility push(default)
#include "fortran/private.h"
#pragma GCC visibility pop
}

namespace weft::mpi::fortran {

/// What a call does with an array.
enum class Use {
    read,
    written,
    in_place, ///< It may use it at any later time, so a copy will not do.
};

/// `ierror` is optional in mpi_f08.
inline void give(int *ierror, int code) {
    if (ierror) { *ierror = code; }
}

void *as_buffer(void *buffer);
inline bool is_in_place(const void *buffer) { return buffer == &mpi_fortran_in_place_; }

MPI_Status *as_status(int *status);
int *as_weight(int *weights);
int *as_errcode(int *codes);
inline auto as_range(int *ranges) { return reinterpret_cast<int(*)[3]>(ranges); }

// The lengths that a communicator gives. They are 0 if it is not valid.
int peers(int comm);
int in_neighbors(int comm);
int out_neighbors(int comm);
bool is_root(int root, int comm);

template <class Handle> class HandleOut {
public:
    HandleOut(int *integer, Handle first) : integer_(integer), handle_(first) {}
    HandleOut(const HandleOut &) = delete;
    ~HandleOut() { *integer_ = to_integer(handle_); }
    operator Handle *() { return &handle_; }

private:
    int *integer_;
    Handle handle_;
};

template <class Handle> class Handles {
public:
    Handles(int *integers, int count, Use use) : results_(use == Use::written ? integers : nullptr) {
        handles_.reserve(count > 0 ? count : 1); // An array is never null.
        for (int i = 0; i < count; ++i) { handles_.push_back(from_integer<Handle>(integers[i])); }
    }
    Handles(const Handles &) = delete;
    ~Handles() {
        for (size_t i = 0; results_ && i < handles_.size(); ++i) {
            results_[i] = to_integer(handles_[i]);
        }
    }
    operator Handle *() { return handles_.data(); }

private:
    int *results_;
    std::vector<Handle> handles_;
};

/// Places in an array of requests, which start at 1.
class Indices {
public:
    Indices(int *indices, int *count) : indices_(indices), count_(count) { *count = 0; }
    Indices(const Indices &) = delete;
    ~Indices() {
        for (int i = 0; i < *count_; ++i) { ++indices_[i]; }
    }
    operator int *() const { return indices_; }

private:
    int *indices_, *count_;
};

class Index {
public:
    explicit Index(int *index) : index_(index) { *index = MPI_UNDEFINED; }
    Index(const Index &) = delete;
    ~Index() { *index_ += *index_ != MPI_UNDEFINED; }
    operator int *() const { return index_; }

private:
    int *index_;
};

/// An address that the oldest functions give as a plain integer.
class Narrowed {
public:
    explicit Narrowed(int *result) : result_(result) {}
    Narrowed(const Narrowed &) = delete;
    ~Narrowed() { *result_ = static_cast<int>(value_); }
    operator MPI_Aint *() { return &value_; }

private:
    int *result_;
    MPI_Aint value_ = 0;
};

std::vector<MPI_Aint> widened(const int *values, int count);

/// A pointer that only mpi_f08 can take.
struct Unwanted {
    void *pointer = nullptr;
    operator void *() { return static_cast<void *>(&pointer); }
};

enum class Blanks { strip, keep_leading };

class Text {
public:
    Text(const char *characters, int length, Blanks blanks = Blanks::strip);
    operator const char *() const { return text_.c_str(); }

private:
    std::string text_;
};

/// It is padded with blanks, or left alone if C wrote nothing.
class TextOut {
public:
    TextOut(char *characters, int length, int longest);
    TextOut(const TextOut &) = delete;
    ~TextOut();
    operator char *() { return text_.data(); }

private:
    char *characters_;
    size_t length_;
    std::string text_;
};

/// The length of a string, to which C adds its closing zero.
class Capacity {
public:
    explicit Capacity(int *length) : length_(length), given_(*length + (*length > 0)), value_(given_) {}
    Capacity(const Capacity &) = delete;
    ~Capacity() {
        if (value_ != given_) { *length_ = value_ - 1; }
    }
    operator int *() { return &value_; }

private:
    int *length_;
    int given_, value_;
};

/// An array of strings for `programs` programs, which is its first dimension.
class Words {
public:
    Words(const char *characters, int length, int programs)
        : characters_(characters), length_(length), programs_(programs) {}

    char **command(); ///< One for each program.
    char **argv();    ///< Up to a blank one.
    char ***argvs();

private:
    char *word(int number);
    char **arguments_of(int program);

    const char *characters_;
    int length_, programs_;
    std::list<std::string> words_;
    std::list<std::vector<char *>> lists_;
    std::vector<char **> argvs_;
};

} // namespace weft::mpi::fortran
