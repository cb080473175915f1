// One read or write of a file, of whichever form.
#pragma once

#include "file.hpp"
#include "point_to_point/request.hpp"
#include "script.hpp"

namespace weft::mpi {

class FileAccess : public Operation {
public:
    const Ref<File> file;
    const std::shared_ptr<const View> view;
    const bool writing;
    Buffer buffer;
    const Converter converter;
    int64_t size;         ///< In the file.
    int64_t position = 0; ///< In the view.

    int64_t moved = 0; ///< Of the buffer's bytes.
    std::optional<Cause> failure;
    weft_error message_error = WEFT_SUCCESS; ///< The first of what the script has waited for.

    FileAccess(File &of, bool writes, const Buffer &data);

    int64_t etypes() const { return size / view->etype_size; }
    void place(int64_t offset_in_etypes);

    /// Before `start`.
    void choose(bool collective, bool blocking);

    /// Runs work that waits for the disk, and keeps its failure. The script yields the result.
    weft_request *on_disk(std::function<void()> work);

    /// The whole of it, by this process alone.
    weft_request *move_alone();

    weft_request *start(weft_status &result) override;
    weft_request *resume(weft_status &result) override;
    int report(const weft_status &result, MPI_Status *status, bool last) override;
    Steps steps() const override { return Steps::in_background; }
    void cancel(weft_request *) override {}

private:
    Script independent();
    void move_staged();

    Ref<Datatype> type_;
    bool blocking_ = true;
    std::optional<Script> script_;
    std::function<void()> work_;
};

/// The steps of a collective call, which may aggregate. See two_phase.cpp.
Script two_phase(FileAccess &access);

} // namespace weft::mpi
