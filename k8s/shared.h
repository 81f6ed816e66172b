#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_set>
#include <utility>

namespace ebb::k8s {

/// An immutable value, or none. Equal values are stored once, as the many replicas of a workload have the
/// same labels, owner and spec. So a copy is cheap, and `==` compares addresses. Any thread may use it.
template <typename T>
class Shared {
 public:
  Shared() = default;
  Shared(T value) : entry_{share(value.hash(), value)} {}
  /// Equal values with different hashes are kept apart.
  Shared(T value, std::size_t hash) : entry_{share(hash, value)} {}
  Shared(const Shared& other) : entry_{other.entry_} {
    if (entry_ != nullptr) ++entry_->users;
  }
  Shared(Shared&& other) noexcept : entry_{std::exchange(other.entry_, nullptr)} {}
  Shared& operator=(Shared other) noexcept {
    std::swap(entry_, other.entry_);
    return *this;
  }
  ~Shared() {
    if (entry_ != nullptr) release(*entry_);
  }

  explicit operator bool() const { return entry_ != nullptr; }
  const T* get() const { return entry_ == nullptr ? nullptr : &entry_->value; }
  const T& operator*() const { return entry_->value; }
  const T* operator->() const { return &entry_->value; }
  bool operator==(const Shared&) const = default;

  /// How many different values of this type the process holds.
  static std::size_t stored() {
    const std::scoped_lock lock{pool().mutex};
    return pool().entries.size();
  }

 private:
  struct Entry {
    T value;
    std::uint32_t hash;
    /// Reaches or leaves 0 only under the pool's mutex.
    mutable std::atomic<std::uint32_t> users = 0;

    Entry(T&& from, std::uint32_t hashed) : value{std::move(from)}, hash{hashed} {}
    Entry(Entry&& other) noexcept : Entry{std::move(other.value), other.hash} {}
    bool operator==(const Entry& other) const {
      return this == &other || (hash == other.hash && value == other.value);
    }
  };
  struct Hash {
    std::size_t operator()(const Entry& entry) const noexcept { return entry.hash; }
  };
  struct Pool {
    std::mutex mutex;
    std::unordered_set<Entry, Hash> entries;
  };

  /// Never destroyed, since other statics may hold values.
  static Pool& pool() {
    static Pool& one = *new Pool;
    return one;
  }

  static const Entry* share(std::size_t hash, T& value) {
    Entry wanted{std::move(value), static_cast<std::uint32_t>(hash ^ hash >> 32)};
    const std::scoped_lock lock{pool().mutex};
    const Entry& entry = *pool().entries.insert(std::move(wanted)).first;
    ++entry.users;
    return &entry;
  }

  static void release(const Entry& entry) {
    for (std::uint32_t users = entry.users; users > 1;) {
      if (entry.users.compare_exchange_weak(users, users - 1)) return;
    }
    // Destroyed after the lock is released, since the value may hold shared values itself.
    typename decltype(Pool::entries)::node_type unused;
    const std::scoped_lock lock{pool().mutex};
    if (--entry.users == 0) unused = pool().entries.extract(entry);
  }

  const Entry* entry_ = nullptr;
};

}  // namespace ebb::k8s
