// An intrusive list, so that queueing allocates nothing.
#pragma once

#include <cassert>

namespace weft {

struct Hook {
    Hook *previous = nullptr;
    Hook *next = nullptr;

    [[nodiscard]] bool linked() const { return next != nullptr; }

    void unlink() {
        assert(linked());
        previous->next = next;
        next->previous = previous;
        next = nullptr;
    }
};

template <class Item> class List {
public:
    struct Iterator {
        Hook *at;
        Item &operator*() const { return static_cast<Item &>(*at); }
        void operator++() { at = at->next; }
        bool operator==(const Iterator &) const = default;
    };

    constexpr List() = default;
    List(const List &) = delete;
    List &operator=(const List &) = delete;

    [[nodiscard]] bool empty() const { return head_.next == &head_; }
    [[nodiscard]] Item &front() const { return static_cast<Item &>(*head_.next); }
    Iterator begin() { return {head_.next}; }
    Iterator end() { return {&head_}; }

    void push_back(Hook &item) {
        assert(!item.linked());
        item.previous = head_.previous;
        item.next = &head_;
        head_.previous->next = &item;
        head_.previous = &item;
    }

    /// Moves all of `other` to the end of this list.
    void splice(List &other) {
        if (other.empty()) { return; }
        other.head_.next->previous = head_.previous;
        other.head_.previous->next = &head_;
        head_.previous->next = other.head_.next;
        head_.previous = other.head_.previous;
        other.head_.next = other.head_.previous = &other.head_;
    }

    Item &pop_front() {
        assert(!empty());
        Item &item = front();
        head_.next->unlink();
        return item;
    }

private:
    Hook head_{&head_, &head_};
};

} // namespace weft
