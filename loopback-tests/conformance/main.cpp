// weft-conform: each rule of the plugin ABI becomes one GoogleTest test.
#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "rank.hpp"
#include "report.hpp"

namespace conform {
namespace {

class RuleTest : public testing::Test {
public:
    RuleTest(const Rule &rule, const Subject &subject, Report &report)
        : rule_(rule), subject_(subject), report_(report) {}

    void TestBody() override {
        report_.begin(rule_);
        const auto start = Clock::now();
        const Outcome outcome = subject_.check(rule_);
        report_.add(rule_, outcome, std::chrono::duration<double>(Clock::now() - start).count());

        if (outcome.verdict == Verdict::failed) { FAIL() << report_.explain(rule_, outcome); }
        if (outcome.verdict == Verdict::not_offered) {
            GTEST_SKIP() << "not offered: " << outcome.reason;
        }
        if (outcome.verdict == Verdict::untested) { GTEST_SKIP() << "not tested: " << outcome.reason; }
    }

private:
    const Rule &rule_;
    const Subject &subject_;
    Report &report_;
};

void list_rules(const Options &options) {
    std::set<std::string> listed;
    for (const int kind : {WEFT_KIND_TRANSPORT, WEFT_KIND_MODEX, WEFT_KIND_COLL}) {
        for (const Rule &rule : rules_for(kind)) {
            if (options.selects(rule.id) && listed.insert(rule.id).second) {
                fmt::print("{:<15}{}\n", rule.id, rule.summary);
            }
        }
    }
}

Exit check_plugin(const Options &options, char **argv) {
    const Subject subject(options);
    Rules rules = rules_for(subject.kind());
    std::erase_if(rules, [&](const Rule &rule) { return !options.selects(rule.id); });
    if (rules.empty()) { throw std::runtime_error("--filter matches none of its rules; see --list"); }
    if (!options.junit.empty() && !std::ofstream(options.junit)) {
        throw std::system_error(errno, std::generic_category(), "cannot write " + options.junit);
    }

    Report report(options, subject, rules.size());
    const std::string suite = subject.facts().at("kind") + "_" + subject.facts().at("name");
    for (const Rule &rule : rules) {
        testing::RegisterTest(suite.c_str(), rule.id.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                              [&]() -> testing::Test * { return new RuleTest(rule, subject, report); });
    }

    // A GTEST_ variable that was meant for other tests must not thin these out.
    unsetenv("GTEST_TOTAL_SHARDS");
    unsetenv("GTEST_SHARD_INDEX");
    GTEST_FLAG_SET(filter, "*");
    GTEST_FLAG_SET(repeat, 1);
    GTEST_FLAG_SET(catch_exceptions, false);
    GTEST_FLAG_SET(output, options.junit.empty() ? "" : "xml:" + options.junit);
    int argc = 1;
    testing::InitGoogleTest(&argc, argv);
    testing::TestEventListeners &listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    const bool all_passed = RUN_ALL_TESTS() == 0;
    const Exit exit = report.finish();
    return all_passed ? exit : violates;
}

} // namespace
} // namespace conform

int main(int argc, char **argv) {
    using namespace conform;
    const Options options = parse_options(argc, argv);
    if (!options.role.rule.empty()) { play(options); }
    if (options.list) {
        list_rules(options);
        return conforms;
    }
    try {
        return check_plugin(options, argv);
    } catch (const std::exception &error) {
        fmt::print(stderr, "weft-conform: {}: {}\n", options.plugin, error.what());
        return unusable;
    }
}
