// How a link opens and says farewell, and the other frames that concern only one link.
#include "base/codec.hpp"
#include "peers/network.hpp"

namespace weft {

using wire::Header;
using wire::Kind;

void Peer::on_connected(Link &link) {
    if (link.state != Link::State::dialling) { return; }
    link.state = Link::State::up;

    // Whether there is a session follows from the cards. The dialler has both, and its hello tells.
    const bool may_be_remote = (link.device.info.scopes & WEFT_SCOPE_NETWORK) != 0 && !is_self();
    if (session || out != nullptr) {
        open(link, session != nullptr);
    } else if (card_ || !may_be_remote) {
        open(link, card_ && network.keeps_session_with(*card_));
    }
}

void Peer::open(Link &link, bool in_session) {
    schedule();
    if (failure) { return turn_away(link, in_session); }
    if (in_session && !session) {
        failover = std::make_unique<Failover>(*this);
        session = std::make_unique<Session>(*this, ++network.sessions);
    }
    if (card_) { network.silent_hosts.erase(card_->host); }
    link.was_up = true;
    link.session = session.get();
    link.signal(Header::make(Kind::hello, link.device.index, wire_version),
                session ? Writer().raw(session->serials).take() : "");
    if (session) { failover->on_up(link); }

    const bool first = out == nullptr;
    if (first) {
        out = &link;
        verdict_due_.reset();
        if (session) { session->resume_on(link); }
        on_open();
        warn_of_fall(link);
    }
    if (is_parting() && (first || !session)) { link.tell(Header::make(Kind::goodbye)); }
    link.device.base->log(link.device.base, WEFT_LOG_INFO, "connected to %s through %s",
                          describe().c_str(), link.device.info.label);
}

/// A peer in a session would otherwise dial again until its deadline.
void Peer::turn_away(Link &link, bool in_session) {
    if (in_session) {
        link.signal(Header::make(Kind::hello, link.device.index, wire_version),
                    Writer().raw(Session::Serials{}).take());
    }
    link.state = Link::State::closing;
}

void Peer::on_hello(Link &link, const Header &header, std::string_view body) {
    if (header.tag != wire_version) { throw Error(WEFT_ERR_PEER, "it has another wire version"); }
    link.remote_device = static_cast<uint32_t>(header.value);
    if (!link.was_up) { open(link, !body.empty()); }
    if (failure) { return; }
    if (body.empty() != (session == nullptr)) { throw Error(WEFT_ERR_PEER, "its hello is amiss"); }
    if (!session) { return; }

    const auto theirs = Reader(body).raw<Session::Serials>();
    Session::Serials &ours = session->serials;
    const bool is_new = ours.peers == 0;
    if (theirs.own != 0 && (is_new || theirs.own == ours.peers) &&
        (theirs.peers == 0 || theirs.peers == ours.own)) {
        ours.peers = theirs.own;
        return;
    }
    // The other end draws the same conclusion from this one's hello.
    const bool untimely = !is_new && !is_parting() && !session->heard_goodbye;
    lose({WEFT_ERR_PEER, "{} has {}", describe(),
          untimely ? "given this process up as cut off" : "finalized or disconnected"},
         untimely);
}

void Peer::on_link_frame(Link &link, const Header &header, std::string_view body) {
    link.heard = true;
    if (header.kind() == Kind::hello) { return on_hello(link, header, body); }
    if (header.kind() == Kind::probe) { return; }
    if (link.session == nullptr) { throw Error(WEFT_ERR_PEER, "it sent a frame of no session"); }

    switch (header.kind()) {
    case Kind::resume: return session->on_resume(link, header);
    case Kind::replay: return session->on_replay(link, body);
    case Kind::leave: link.heard_goodbye = true; return;
    case Kind::ping: link.signal(Header::make(Kind::pong, session->received())); break;
    case Kind::pong: failover->on_pong(link); break;
    case Kind::confirm: break;
    default: throw Error(WEFT_ERR_PEER, "it sent a frame of an unknown kind");
    }
    session->on_confirmed(header.value);
}

void Peer::on_goodbye(Link &link) {
    network.directory.any_goodbye = true;
    if (!session) {
        link.heard_goodbye = true;
        return;
    }
    session->heard_goodbye = true;
    session->confirm(link);
}

void Peer::say_goodbye() {
    if (std::exchange(parting_, true)) { return; }
    for (Link &link : links) {
        if (session ? &link == out : link.was_up) { link.tell(Header::make(Kind::goodbye)); }
    }
}

void Peer::leave(Link &link) {
    link.signal(Header::make(Kind::leave));
    link.heard_goodbye = link.abandoned = true;
    on_ended(link, "a better path is back");
}

void Peer::probe() {
    if (out != nullptr && out->controls.empty() && !out->device.watches_peers()) {
        out->signal(Header::make(Kind::probe));
    }
}

/// One end speaks for both, so that the two hosts print one line.
void Peer::tell_user(const std::string &news) {
    const std::string line = fmt::format("between {} and {}, {}", network.card.host_name,
                                         card_ ? card_->host_name : describe(), news);
    if (card_ && card_->host < network.card.host) {
        out->tell(Header::make(Kind::notice, network.card.host), line);
    } else {
        network.print_once_for(card_ ? card_->host : 0, line);
    }
}

} // namespace weft
