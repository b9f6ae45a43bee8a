#include "relight/worker/mailbox.hpp"

#include <array>
#include <atomic>
#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

#include "relight/core/error.hpp"
#include "relight/core/units.hpp"

namespace relight::worker {

struct Mailbox::Layout {
  /// How much of `letters` is filled. Each letter is behind its length.
  std::atomic<std::uint32_t> posted;
  std::atomic<std::uint32_t> current;
  std::atomic<bool> ring_wanted;
  /// Zero once taken. Numbers are never reused, so a worker that is still looking at an old batch
  /// cannot take a ticket of the new one.
  std::array<std::atomic<std::uint64_t>, max_tasks> tickets;
  std::array<char, 256 * KiB> letters;
  std::array<char, 32 * KiB> crash_report;
  Gauges gauges;
};

Fd Mailbox::make_memory() {
  Fd memory{memfd_create("relight-mailbox", MFD_CLOEXEC)};
  if (!memory || ftruncate(memory.get(), sizeof(Layout)) != 0) throw_errno("cannot make a mailbox");
  return memory;
}

Mailbox::Mailbox(int memory)
    : shared_(static_cast<Layout*>(
          mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0))) {
  if (shared_ == MAP_FAILED) throw_errno("cannot map the mailbox");
}

Mailbox::~Mailbox() { munmap(shared_, sizeof(Layout)); }

Gauges& Mailbox::gauges() const { return shared_->gauges; }

std::uint64_t Mailbox::begin_batch(std::uint32_t tasks) {
  RELIGHT_CHECK(tasks <= max_tasks);
  first_ticket_ += max_tasks;
  shared_->posted = collected_ = 0;
  shared_->current = 0;
  shared_->ring_wanted = false;
  for (std::uint32_t place = 0; place < tasks; ++place) {
    shared_->tickets[place].store(first_ticket_ + place, std::memory_order_release);
  }
  return first_ticket_;
}

bool Mailbox::take_ticket(std::uint32_t place, std::uint64_t ticket) {
  return shared_->tickets.at(place).compare_exchange_strong(ticket, 0);
}

bool Mailbox::withdraw(std::uint32_t place) { return take_ticket(place, first_ticket_ + place); }

std::uint32_t Mailbox::current() const { return shared_->current; }

std::vector<std::string> Mailbox::collect() {
  std::vector<std::string> letters;
  const std::uint32_t posted = shared_->posted;
  while (collected_ < posted) {
    std::uint32_t length = 0;
    if (posted > shared_->letters.size() || posted - collected_ < sizeof length) break;
    std::memcpy(&length, &shared_->letters[collected_], sizeof length);
    if (length > posted - collected_ - sizeof length) break;
    letters.emplace_back(shared_->letters.data() + collected_ + sizeof length, length);
    collected_ += sizeof length + length;
  }
  if (collected_ != posted) throw Error("its mailbox was overwritten");
  return letters;
}

void Mailbox::ask_for_ring() { shared_->ring_wanted = true; }

std::string Mailbox::crash_report() const {
  const auto& report = shared_->crash_report;
  return {report.data(), strnlen(report.data(), report.size())};
}

bool Mailbox::start(std::uint32_t place, std::uint64_t ticket) {
  if (!take_ticket(place, ticket)) return false;
  shared_->current.store(place, std::memory_order_release);
  return true;
}

Mailbox::Posted Mailbox::post(std::string_view letter) {
  const std::uint32_t posted = shared_->posted;
  const auto length = static_cast<std::uint32_t>(letter.size());
  if (sizeof length + letter.size() > shared_->letters.size() - posted) return Posted::no_room;
  std::memcpy(&shared_->letters[posted], &length, sizeof length);
  std::memcpy(&shared_->letters[posted + sizeof length], letter.data(), length);
  shared_->posted = posted + sizeof length + length;
  return shared_->ring_wanted && shared_->ring_wanted.exchange(false) ? Posted::ring
                                                                      : Posted::quietly;
}

std::span<char> Mailbox::crash_space() { return shared_->crash_report; }

}  // namespace relight::worker
