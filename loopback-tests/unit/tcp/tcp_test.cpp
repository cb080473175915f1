#include <gtest/gtest.h>
#include <sys/socket.h>

#include <random>
#include <weft/kit/fd.hpp>

#include "address.hpp"
#include "outbox.hpp"
#include "ranking.hpp"
#include "recorder.hpp"
#include "signer.hpp"

namespace {

using namespace weft::tcp;
using Words = std::vector<std::string>;

Cidr cidr(const std::string &text) { return Cidr::parse(text).value(); }

Words ranked(const std::vector<Interface> &all, const char *include = "", const char *exclude = "") {
    Words ips;
    for (const Interface &interface : rank(all, {"IN", include}, {"EX", exclude})) {
        ips.push_back(interface.cidr.ip.text());
    }
    return ips;
}

Words dialled(const Words &theirs, const Words &ours, uint32_t scope = WEFT_SCOPE_NETWORK) {
    Address peer{.port = 9, .ips = {}};
    std::vector<Cidr> own;
    for (const std::string &text : theirs) { peer.ips.push_back(cidr(text)); }
    for (const std::string &text : ours) { own.push_back(cidr(text)); }
    Words endpoints;
    for (const Endpoint &endpoint : candidates(peer, scope, own)) {
        endpoints.push_back(endpoint.text());
    }
    return endpoints;
}

uint32_t suit(const Address &a, const Address &b, uint32_t scope = WEFT_SCOPE_NETWORK) {
    const auto one = a.encode();
    const auto other = b.encode();
    return reach({one.data(), one.size()}, {other.data(), other.size()}, scope);
}

template <class Value> std::string bytes_of(const Value &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

const std::vector<Interface> busy_host = {
    {.name = "lo", .cidr = cidr("127.0.0.1/8")},
    {.name = "docker0", .cidr = cidr("172.17.0.1/16"), .bridge = true, .speed = 10'000},
    {.name = "unplugged", .cidr = cidr("10.0.0.1/24"), .carrier = false},
    {.name = "off", .cidr = cidr("10.9.0.1/24"), .up = false},
    {.name = "eth0", .cidr = cidr("10.1.0.1/24"), .speed = 1000},
    {.name = "ib1", .cidr = cidr("10.3.0.1/24"), .speed = 100'000},
    {.name = "ib0", .cidr = cidr("fe80::1/64"), .speed = 100'000},
    {.name = "ib0", .cidr = cidr("fd00::1/64"), .speed = 100'000},
    {.name = "ib0", .cidr = cidr("10.2.0.1/24"), .speed = 100'000},
};

TEST(Subnets, HoldExactlyTheirAddresses) {
    EXPECT_TRUE(cidr("10.1.16.0/20").contains(cidr("10.1.31.255").ip));
    EXPECT_FALSE(cidr("10.1.16.0/20").contains(cidr("10.1.32.0").ip));
    EXPECT_TRUE(cidr("fc00::/7").contains(cidr("fd12::1").ip));
    EXPECT_FALSE(cidr("::/0").contains(cidr("10.0.0.1").ip));
    for (const char *bad : {"10.1.0.0/33", "10.1/16", "10.1.0.0/", "10.1.0.0/-1", "fd00::/129"}) {
        EXPECT_THROW(InterfaceList("IN", bad), std::invalid_argument) << bad;
    }
}

TEST(Ranking, PutsFastInterfacesFirstAndDoubtfulOnesLast) {
    EXPECT_EQ(ranked(busy_host),
              (Words{"10.2.0.1", "10.3.0.1", "fd00::1", "10.1.0.1", "172.17.0.1", "10.0.0.1"}));
}

TEST(Ranking, FollowsTheUsersListsAsTyped) {
    EXPECT_EQ(ranked(busy_host, " ETH0 , 10.3.0.0/16,"), (Words{"10.1.0.1", "10.3.0.1"}));
    EXPECT_EQ(ranked(busy_host, "ib*", "fd00::/8 ib1"), Words{"10.2.0.1"});
    EXPECT_EQ(ranked(busy_host, "lo"), Words{});
    EXPECT_THROW(ranked(busy_host, "off"), std::invalid_argument);
}

TEST(Ranking, MakesRailsOnlyOfSeparateNetworksOfLikeSpeed) {
    auto all = busy_host;
    all.push_back({.name = "ib2", .cidr = cidr("10.3.0.2/24"), .speed = 100'000});
    const auto rails = further_rails(rank(all, {"IN", ""}, {"EX", ""}));
    ASSERT_EQ(rails.size(), 1U);
    EXPECT_EQ(rails[0].name, "ib1");
}

TEST(Addresses, StayShortAndKeepBothFamiliesOnAHostWithManyInterfaces) {
    std::vector<Interface> all;
    for (const char digit : std::string("123456789")) {
        for (const std::string net : {"10.1.", "10.2."}) {
            all.push_back({.name = net + digit, .cidr = cidr(net + digit + ".1/24")});
        }
    }
    all.push_back({.name = "last", .cidr = cidr("fd00::1/64")});
    const Address address{.port = 40000, .ips = shortlist(all)};
    const auto bytes = address.encode();
    EXPECT_LT(bytes.size(), 60U);
    EXPECT_EQ(address.ips.front(), all.front().cidr);
    EXPECT_EQ(address.ips.back(), all.back().cidr);
    EXPECT_EQ(Address::decode({bytes.data(), bytes.size()}), address);
    EXPECT_FALSE(Address::decode({bytes.data(), bytes.size() - 1}));
}

TEST(Addresses, AreDialledNeighboursFirstAndNeverWhereTheyLeadHome) {
    EXPECT_EQ(dialled({"172.17.0.1/16", "fd00::2/64", "10.1.0.2/24"}, {"172.17.0.1/16", "10.1.0.1/24"}),
              (Words{"10.1.0.2:9", "[fd00::2]:9"}));
    EXPECT_EQ(dialled({"10.1.0.1/24"}, {"10.1.0.1/24"}), Words{"127.0.0.1:9"});
    EXPECT_EQ(dialled({"10.1.0.2/24"}, {}, WEFT_SCOPE_HOST), Words{"127.0.0.1:9"});
}

TEST(Addresses, PairRailsOnlyAcrossOneSubnet) {
    const auto rail = [](const char *text) {
        return Address{.rail = true, .port = 9, .ips = {cidr(text)}};
    };
    const Address main{.port = 9, .ips = {}};
    EXPECT_GT(suit(main, main), suit(rail("10.2.0.1/24"), rail("10.2.0.2/24")));
    EXPECT_GT(suit(rail("10.2.0.1/24"), rail("10.2.0.2/24")), 0U);
    EXPECT_EQ(suit(rail("10.2.0.1/24"), rail("10.3.0.2/8")), 0U);
    EXPECT_EQ(suit(rail("10.2.0.1/24"), rail("10.2.0.1/24")), 0U);
    EXPECT_EQ(suit(main, rail("10.2.0.2/24")), 0U);
}

TEST(Frames, FromAPeerThatBreaksTheProtocolTouchNothing) {
    const std::string data(64, 'x');
    for (const std::string &header :
         {bytes_of<MessageLength>(max_message + 1), bytes_of(PutHeader{.token = 8, .length = 1}),
          bytes_of(PutHeader{.token = Recorder::token, .offset = 60, .length = 5}),
          bytes_of(PutHeader{.token = Recorder::token, .offset = UINT64_MAX, .length = 2}),
          bytes_of(PutHeader{.token = Recorder::token, .length = 0})}) {
        ReadBuffers buffers{.read_size = 256};
        Recorder recorder(64, buffers);
        EXPECT_THROW(recorder.feed(header + data), std::runtime_error);
        EXPECT_EQ(recorder.window, std::vector<char>(64));
    }
}

/// An outbox that writes to an inbox through a socket that is soon full.
struct Stream {
    weft::kit::Fd in, out;
    Outbox outbox{8192};
    Recorder recorder;
    std::vector<std::string> sent;
    size_t put = 0;
    size_t puts_open = 0;

    Stream(size_t window, ReadBuffers &buffers) : recorder(window, buffers) {
        int ends[2];
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
        in.reset(ends[0]);
        out.reset(ends[1]);
        const int small = 8192;
        setsockopt(out.get(), SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
    }

    bool carry(size_t most) {
        std::string bytes(most, 0);
        bytes.resize(std::max<ssize_t>(0, read(in.get(), bytes.data(), most)));
        recorder.feed(bytes);
        const bool wrote = outbox.flush(out.get());
        puts_open -= outbox.take_finished().size();
        return wrote || !bytes.empty();
    }
};

TEST(Frames, ArriveWholeAndInOrderHoweverLinksAndSocketsCutThem) {
    std::mt19937 random(1);
    std::string source(4 << 20, 0);
    for (char &byte : source) { byte = static_cast<char>(random()); }
    ReadBuffers shared{.read_size = 1000};
    std::array<Stream, 2> streams = {Stream(source.size(), shared), Stream(source.size(), shared)};

    for (int turn = 0; turn < 20'000; ++turn) {
        Stream &stream = streams[random() % 2];
        const size_t size = turn % 5000 == 0 ? max_message : random() % (1U << random() % 16);
        if (const unsigned choice = turn % 5000 == 0 ? 0 : random() % 8; choice < 3) {
            const std::string message = source.substr(random() % 1000, size);
            const size_t header = std::min<size_t>(size, random() % 40);
            if (stream.outbox.send(stream.out.get(), {message.data(), header},
                                   {message.data() + header, size - header},
                                   choice != 0) != WEFT_BUSY) {
                stream.sent.push_back(message);
            }
        } else if (choice == 3 && stream.put + size < source.size()) {
            weft_transfer transfer{};
            transfer.buffer = &source[stream.put];
            transfer.length = size + 1;
            transfer.offset = stream.put;
            transfer.token = Recorder::token;
            if (stream.outbox.put(stream.out.get(), transfer) == WEFT_OK) {
                stream.put += transfer.length;
                ++stream.puts_open;
            }
        } else {
            stream.carry(size + 1);
        }
    }
    for (Stream &stream : streams) {
        while (stream.carry(1 << 16)) {}
        EXPECT_GT(stream.sent.size(), 1000U);
        EXPECT_TRUE(stream.recorder.messages == stream.sent);
        EXPECT_EQ(stream.recorder.landed, stream.put);
        EXPECT_EQ(stream.puts_open, 0U);
        EXPECT_EQ(std::memcmp(stream.recorder.window.data(), source.data(), stream.put), 0);
    }
}

TEST(Handshake, RefusesAWrongNameAWrongSecretAndARecordedAnswer) {
    const Signer dialler({1, 2}, 42);
    const Signer listener({1, 3}, 42);
    const Signer neighbour({1, 4}, 42);
    const Signer impostor({1, 3}, 43);
    weft_greeting hello;
    weft_greet_hello(&dialler, listener.self, &hello);
    const auto reply_of = [&](const Signer &host) {
        weft_greeting reply = hello;
        weft_greet_challenge(&host, &reply);
        return reply;
    };
    const weft_greeting misdialled = reply_of(neighbour);
    const weft_greeting forged = reply_of(impostor);
    const weft_greeting challenge = reply_of(listener);
    const weft_greeting later_challenge = reply_of(listener);

    weft_greeting answer = hello;
    EXPECT_EQ(weft_greet_answer(&dialler, nullptr, &answer, &misdialled), WEFT_DECLINED);
    EXPECT_EQ(misdialled.listener.rank, 4U);
    EXPECT_EQ(weft_greet_answer(&dialler, nullptr, &answer, &forged), WEFT_FAILED);
    ASSERT_EQ(weft_greet_answer(&dialler, nullptr, &answer, &challenge), WEFT_OK);
    EXPECT_TRUE(weft_greet_verify(&listener, &challenge, &answer));
    EXPECT_FALSE(weft_greet_verify(&listener, &later_challenge, &answer));
    EXPECT_FALSE(weft_greet_verify(&listener, &challenge, &challenge));
}

} // namespace
