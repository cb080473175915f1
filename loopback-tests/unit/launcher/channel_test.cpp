#include "io/channel.hpp"

#include <gtest/gtest.h>

namespace weft::run {
namespace {

TEST(Channel, MessagesSurviveAnyCutting) {
    const Program program{{"a b", "", "x=y\n"}, "/d", "", true, {{"A", "=1\n"}}};
    const Start start{{0, 1, 7}, true, false, {{"B", ""}}};
    const std::vector<Message> sent = {{Kind::program, 0, pack(program.encode())},
                                       {Kind::start, 70000, pack(start.encode())},
                                       {Kind::out, 1, std::string("\n\0\xff", 3)},
                                       {Kind::finish}};
    std::string bytes;
    for (const Message &message : sent) { bytes += message.encode(); }

    for (size_t piece = 1; piece <= bytes.size(); ++piece) {
        Decoder decoder;
        std::vector<Message> got;
        for (size_t at = 0; at < bytes.size(); at += piece) {
            for (const Message &message : decoder.add(bytes.substr(at, piece))) {
                got.push_back(message);
            }
        }
        ASSERT_EQ(got, sent);
        EXPECT_EQ(Program::decode(got[0].words()), program);
        EXPECT_EQ(Start::decode(got[1].words()), start);
    }
}

TEST(Channel, StrayBytesAreRefused) {
    EXPECT_THROW(Decoder().add("Last login: yesterday\n"), Refusal);
    std::string bytes = Message{Kind::out, 1, "text"}.encode();
    EXPECT_THROW(Decoder().add(bytes.insert(bytes.size() - 1, "\r")), Refusal);
    EXPECT_THROW(Program::decode({"/", "/", "0", "0", "2", "only one"}), Refusal);
}

} // namespace
} // namespace weft::run
