#include <gtest/gtest.h>

#include <array>

#include "frame.hpp"
#include "wire.hpp"

namespace weft {
namespace {

using Hosts = std::vector<uint32_t>;

TEST(PmiReply, FieldsAreFoundByWholeNameAndSplitAtTheFirstEquals) {
    const pmi::Reply reply("cmd=get_result  xvalue=1 values=2 value=a=b rc=0");
    EXPECT_EQ(reply.field("value"), "a=b");
    EXPECT_EQ(reply.field("cmd"), "get_result");
    EXPECT_EQ(reply.field("msg"), "");
}

TEST(PmiReply, AMissingCodeIsSuccessAndAFailureKeepsItsWords) {
    EXPECT_TRUE(pmi::Reply("cmd=barrier_out").succeeded());
    EXPECT_FALSE(pmi::Reply("cmd=get_result rc=-1 msg=key_K_not_found value=unknown").succeeded());
    EXPECT_EQ(pmi::Reply("cmd=spawn_result rc=1 msg=no free slot").reason(), "no free slot");
    EXPECT_EQ(pmi::Reply("cmd=spawn_result rc=14").reason(), "error code 14");
}

TEST(PmiMapping, EveryLaunchersSpellingIsRead) {
    for (const char *text : {"(vector,(0,2,2))", "(vector,(0,2,2),0)", "(vector,(0,2,2),(0,1,1))"}) {
        EXPECT_EQ(pmi::parse_mapping(text, 5), (Hosts{0, 0, 1, 1, 0})) << text;
    }
    for (const char *text : {"(vector,(0,2,1))", "(vector,[(0,2,1)]x2)", "(vector,(0,2,1),(0,2,1))"}) {
        EXPECT_EQ(pmi::parse_mapping(text, 4), (Hosts{0, 1, 0, 1})) << text;
    }
    EXPECT_EQ(pmi::parse_mapping("(vector,(0,1,3),(1,1,1))", 4), (Hosts{0, 0, 0, 1}));
    EXPECT_EQ(pmi::parse_mapping("(vector,2,[[0]x2,1]x2,3)", 8), (Hosts{2, 0, 0, 1, 0, 0, 1, 3}));
}

TEST(PmiMapping, HugeCountsCostNoMoreThanTheRanks) {
    EXPECT_EQ(pmi::parse_mapping("(vector,[(7,4294967295,4294967295)]x4294967295)", 2), (Hosts{7, 7}));
    EXPECT_EQ(pmi::parse_mapping("(vector,[(0,4294967295,0)]x4294967295)", 2), Hosts{});
}

TEST(PmiMapping, WhatIsNotUnderstoodGivesNoMap) {
    for (const char *text : {"", "unknown", "(vector)", "(vector,(0,2,2)", "(vector,(0,-2,2))",
                             "(vector,(0,2,2))x", "(vector,[0])", "(vector,(0,99999999999,1))"}) {
        EXPECT_EQ(pmi::parse_mapping(text, 4), Hosts{}) << text;
    }
    EXPECT_EQ(pmi::parse_mapping("(vector," + std::string(1000000, '['), 4), Hosts{});
}

TEST(PmiValue, AnyBytesSurviveInWordsThatFit) {
    std::string value;
    for (int size = 0; size < 300; ++size) {
        const auto words = pmi::encode_value({value.data(), value.size()}, 5 + size % 50);
        std::string decoded;
        for (const std::string &word : words) {
            EXPECT_LE(word.size(), 5U + size % 50);
            EXPECT_EQ(word.find_first_of({" =;\n\0", 5}), word.npos);
            EXPECT_EQ(pmi::decode_word(word, decoded), &word != &words.back());
        }
        EXPECT_EQ(decoded, value);
        value.push_back(static_cast<char>(size));
    }
}

TEST(PmiValue, DamagedAndEndlessValuesAreRefused) {
    for (const char *word : {"", "+", "QUJD", ".QU*D", ".Q"}) {
        std::string value;
        EXPECT_THROW(pmi::decode_word(word, value), std::runtime_error) << word;
    }
    std::string full(WEFT_MAX_MODEX_VALUE, 'x');
    EXPECT_THROW(pmi::decode_word("+QUJD", full), std::runtime_error);
}

TEST(PmiSpawn, AnArgumentCannotSmuggleInAField) {
    const std::array<const char *, 3> argv = {"prog", "a\nnprocs=9", nullptr};
    const weft_spawn_program program{sizeof program, argv.data(), 1, nullptr, nullptr};
    const weft_spawn_program *programs = &program;
    EXPECT_THROW(pmi::spawn_command({sizeof(weft_spawn_request), &programs, 1, "p"}, 0),
                 std::runtime_error);
}

TEST(HierFrame, IsTakenOnlyWhenWhole) {
    const std::string bytes = hier::encode(uint32_t(hier::Type::gather), "body");
    std::string input;
    for (const char byte : bytes) {
        EXPECT_FALSE(hier::take_frame(input, 4));
        input += byte;
    }
    input += "next";
    EXPECT_EQ(hier::take_frame(input, 4).value().body, "body");
    EXPECT_EQ(input, "next");
}

TEST(HierFrame, ABadHeaderIsRefusedBeforeItsBodyArrives) {
    for (std::string header : {hier::encode(1U, 129U), hier::encode(0U, 0U), hier::encode(10U, 0U)}) {
        EXPECT_THROW(hier::take_frame(header, 128), hier::Malformed);
    }
}

TEST(HierFrame, ContributionsMustBeWholeAndNameARank) {
    const std::string pair = hier::encode("key", "value");
    EXPECT_EQ(hier::split_contributions(hier::encode(3U, pair, 0U, ""), 4).size(), 2U);
    for (const std::string &bad : {hier::encode(4U, pair), hier::encode(0U, hier::encode("key")),
                                   hier::encode(0U, pair).substr(0, 12), hier::encode(0U)}) {
        EXPECT_THROW(hier::split_contributions(bad, 4), hier::Malformed);
    }
}

} // namespace
} // namespace weft
