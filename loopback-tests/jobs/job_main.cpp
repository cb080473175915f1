// Runs the same GoogleTest cases on every rank of a job. `--threads` asks for full thread safety.
#include <gtest/gtest.h>
#include <weft/weft.h>

#include <cstdio>
#include <string>

namespace {

/// Ends the job at the first failure, since the other ranks would wait for this one.
class AbortOnFailure : public testing::EmptyTestEventListener {
    std::string test_;

    void OnTestStart(const testing::TestInfo &test) override {
        test_ = std::string(test.test_suite_name()) + "." + test.name();
    }

    void OnTestPartResult(const testing::TestPartResult &result) override {
        if (!result.failed()) { return; }
        const char *file = result.file_name() != nullptr ? result.file_name() : "";
        const std::string text = test_ + " failed at " + file + ":" +
                                 std::to_string(result.line_number()) + "\n" + result.message();
        weft_abort(1, text.c_str());
    }
};

} // namespace

int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    const bool threads = argc > 1 && std::string(argv[1]) == "--threads";
    if (weft_init(threads ? WEFT_THREADS_MULTIPLE : WEFT_THREADS_SERIALIZED) != WEFT_SUCCESS) {
        weft_abort(1, weft_error_message());
    }
    testing::UnitTest &tests = *testing::UnitTest::GetInstance();
    if (weft_comm_rank(weft_world()) != 0) {
        delete tests.listeners().Release(tests.listeners().default_result_printer());
    }
    tests.listeners().Append(new AbortOnFailure);

    const int status = RUN_ALL_TESTS();
    if (tests.test_to_run_count() == 0) { weft_abort(1, "the filter matches no test"); }
    if (weft_finalize() != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
    return status;
}
