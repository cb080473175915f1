#include "storage.hpp"

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <utility>

namespace weft::mpi {
namespace {

int class_of_system_error(int error) {
    switch (error) {
    case ENOENT: return MPI_ERR_NO_SUCH_FILE;
    case EEXIST: return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM: return MPI_ERR_ACCESS;
    case ENOSPC: return MPI_ERR_NO_SPACE;
    case EDQUOT: return MPI_ERR_QUOTA;
    case EROFS: return MPI_ERR_READ_ONLY;
    case EBUSY:
    case ETXTBSY: return MPI_ERR_FILE_IN_USE;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR: return MPI_ERR_BAD_FILE;
    default: return MPI_ERR_IO;
    }
}

bool is_on_local_disk(int fd) {
    struct statfs facts{};
    fstatfs(fd, &facts);
    const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                              F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC};
    return std::ranges::count(local, static_cast<uint32_t>(facts.f_type)) > 0;
}

} // namespace

std::string plain_path(const char *name) {
    const std::string_view whole = not_null(name, "filename");
    for (const std::string_view prefix :
         {"ufs:", "nfs:", "lustre:", "gpfs:", "panfs:", "xfs:", "pvfs2:"}) {
        if (strncasecmp(name, prefix.data(), prefix.size()) == 0) {
            return std::string(whole.substr(prefix.size()));
        }
    }
    return std::string(whole);
}

void fail_system(int error, const char *verb, const std::string &path) {
    // The reason comes last, so a long path must leave room for it.
    constexpr size_t longest = 300;
    const std::string shown = path.size() > longest ? "..." + path.substr(path.size() - longest) : path;
    fail(class_of_system_error(error), "cannot %s %s: %s", verb, shown.c_str(), strerror(error));
}

Storage::~Storage() {
    if (is_open()) { ::close(fd_); }
}

void Storage::open(int flags) {
    fd_ = TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, 0666));
    struct stat facts{};
    if (fd_ < 0 || fstat(fd_, &facts) != 0) { fail_system(errno, "open", path); }
    if (S_ISDIR(facts.st_mode)) { fail_system(EISDIR, "open", path); }
    is_local = is_on_local_disk(fd_);
}

void Storage::close() {
    if (::close(std::exchange(fd_, -1)) != 0 && errno != EINTR) { fail_system(errno, "close", path); }
}

int64_t Storage::size() const {
    const int64_t end = lseek(fd_, 0, SEEK_END); // Unlike fstat, it knows a block device's.
    if (end < 0) { fail_system(errno, "find the size of", path); }
    return end;
}

void Storage::resize(int64_t size) const {
    if (TEMP_FAILURE_RETRY(ftruncate(fd_, size)) != 0) { fail_system(errno, "resize", path); }
}

void Storage::allocate(int64_t size) const {
    int error = size > 0 ? EINTR : 0;
    while (error == EINTR) { error = posix_fallocate(fd_, 0, size); }
    if (error != 0) { fail_system(error, "allocate space for", path); }
}

/// EINVAL is the answer of a file that has nothing to keep, such as /dev/null.
void Storage::sync() const {
    if (TEMP_FAILURE_RETRY(fsync(fd_)) != 0 && errno != EINVAL) { fail_system(errno, "sync", path); }
}

int64_t Storage::read(char *data, int64_t size, int64_t offset) const {
    int64_t done = 0;
    while (done < size) {
        const ssize_t got = TEMP_FAILURE_RETRY(pread(fd_, data + done, size - done, offset + done));
        if (got < 0) { fail_system(errno, "read", path); }
        if (got == 0) { break; }
        done += got;
    }
    return done;
}

void Storage::write(const char *data, int64_t size, int64_t offset) const {
    for (int64_t done = 0; done < size;) {
        const ssize_t taken = TEMP_FAILURE_RETRY(pwrite(fd_, data + done, size - done, offset + done));
        if (taken <= 0) { fail_system(taken < 0 ? errno : ENOSPC, "write", path); }
        done += taken;
    }
}

} // namespace weft::mpi
