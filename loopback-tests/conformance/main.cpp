// weft-conform: each rule of the plugin ABI becomes one GoogleTest test.
#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "rank.hpp"
#include "report.hpp"
#include "schedule.hpp"

namespace conform {
namespace {

class RuleTest : public testing::Test {
public:
    RuleTest(const Rule &rule, Schedule &schedule, Report &report)
        : rule_(rule), schedule_(schedule), report_(report) {}

    void TestBody() override {
        report_.begin(rule_);
        const Outcome *known = report_.breach_of(rule_.id);
        const Outcome outcome = known != nullptr ? *known : schedule_.outcome_of(rule_);
        report_.add(rule_, outcome);

        switch (outcome.verdict) {
        case Verdict::passed: return;
        case Verdict::failed:
            FAIL() << "it breaks " << outcome.culprit << '\n' << report_.explain(outcome);
        case Verdict::not_offered: GTEST_SKIP() << "not offered: " << outcome.reason;
        case Verdict::not_tried: GTEST_SKIP() << "not tried: " << outcome.reason;
        case Verdict::untested: GTEST_SKIP() << "not tested: " << outcome.reason;
        }
    }

private:
    const Rule &rule_;
    Schedule &schedule_;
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
    Subject subject(options);
    Rules rules = rules_for(subject.kind());
    std::erase_if(rules, [&](const Rule &rule) { return !options.selects(rule.id); });
    if (rules.empty()) { throw std::runtime_error("--filter matches none of its rules; see --list"); }
    for (const std::string &file : {options.junit, options.report}) {
        if (!file.empty() && !std::ofstream(file)) {
            throw std::system_error(errno, std::generic_category(), "cannot write " + file);
        }
    }

    Schedule schedule(options, subject, rules);
    Report report(options, subject, rules.size());
    const std::string suite = subject.facts().at("kind") + "_" + subject.facts().at("name");
    for (const Rule &rule : rules) {
        testing::RegisterTest(
            suite.c_str(), rule.id.c_str(), nullptr, nullptr, __FILE__, __LINE__,
            [&]() -> testing::Test * { return new RuleTest(rule, schedule, report); });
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
