// An SPI flash at its pins, after the data sheet of ISSI's IS25LP128F.
//
// It knows the commands that the gateware uses, and ignores others. As on the real part: programming
// only clears bits and wraps at a page's end; it and erasing need a write enable, start when the
// part is deselected on a whole byte, and take time, in which only the status can be read.
//
// A write-protected one acts as Infineon's S25FL256S does: a write sets an error bit, and the part
// stays busy until that is cleared.
//
// An operation changes its bits a few at a time, and each change goes to the file at once. So
// killing the simulator leaves what a power cut would.

#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

class Flash {
 public:
  // With no `path` the flash starts blank, and is not kept. It is blank beyond a short file's end.
  explicit Flash(const char* path = nullptr) : cells_(kSize, 0xFF) {
    if (!path) return;
    file_ = open(path, O_RDWR | O_CREAT, 0666);
    const ssize_t size = file_ < 0 ? -1 : pread(file_, cells_.data(), kSize, 0);
    if (size < 0) fail();
    file_size_ = size;
  }

  // Call it after each cycle. It gives the level of the flash's data output.
  bool step(bool cs_n, bool sck, bool copi) {
    if (cs_n) {
      if (bits_) deselect();
    } else if (sck && !sck_) {
      in_ = in_ << 1 | copi;
      if (++bits_ % 8 == 0) take(bits_ / 8 - 1);
    } else if (!sck && sck_) {
      level_ = out_ >> (7 - bits_ % 8) & 1;
    }
    sck_ = sck;
    return level_;
  }

  bool write_protected = false;
  // A design only polls a busy flash, so most of the wait is not simulated. This is its length.
  double seconds_skipped = 0;
  // The bytes that it has been sent since its first write enable.
  uint64_t bytes_since_enable = 0;

 private:
  static constexpr uint32_t kSize = 16 << 20, kBlock = 1 << 16, kPage = 256;
  static constexpr uint8_t kProgram = 0x02, kRead = 0x03, kStatus = 0x05, kEnable = 0x06;
  static constexpr uint8_t kErase = 0xD8, kClear = 0x30, kIgnored = 0x00;
  static constexpr uint8_t kBusyWithError = 0x41;
  // The data sheet's typical times, and the polls that each is cut into.
  static constexpr double kEraseSeconds = 0.17, kProgramSeconds = 0.2e-3;
  static constexpr int kErasePolls = 16, kProgramPolls = 4;

  void take(uint64_t index) {
    bytes_since_enable += bytes_since_enable > 0;
    if (index == 0) {
      const bool busy = polls_left_ || (failed_ && in_ != kClear);
      command_ = busy && in_ != kStatus ? kIgnored : in_;
      if (command_ == kProgram) target_.assign(kPage, 0xFF);
    } else if (index <= 3) {
      address_ = (address_ << 8 | in_) % kSize;
    } else if (command_ == kProgram) {
      target_[(address_ + index - 4) % kPage] = in_;
    }
    if (command_ == kRead && index >= 3) out_ = cells_[(address_ + index - 3) % kSize];
    if (command_ == kStatus) {
      if (polls_left_ && index == 0) work();
      out_ = enabled_ << 1 | (polls_left_ > 0) | failed_ * kBusyWithError;
    }
  }

  void deselect() {
    if (command_ == kEnable && bits_ == 8) {
      enabled_ = true;
      bytes_since_enable += !bytes_since_enable;
    } else if (command_ == kClear && bits_ == 8) {
      failed_ = false;
    } else if (enabled_ && write_protected && (command_ == kErase || command_ == kProgram)) {
      failed_ = true;
    } else if (enabled_ && command_ == kErase && bits_ == 32) {
      target_.assign(kBlock, 0xFF);
      start(kErasePolls, kEraseSeconds);
    } else if (enabled_ && command_ == kProgram && bits_ > 32 && bits_ % 8 == 0) {
      for (uint32_t i = 0; i < kPage; ++i) target_[i] &= cells_[address_ / kPage * kPage + i];
      start(kProgramPolls, kProgramSeconds);
    }
    bits_ = 0, command_ = kIgnored, out_ = 0xFF, level_ = true;
  }

  void start(int polls, double seconds) {
    first_ = address_ / target_.size() * target_.size();
    polls_left_ = polls, seconds_a_poll_ = seconds / polls;
  }

  // Bring some of the bits to their targets, and at the last poll all of them.
  void work() {
    seconds_skipped += seconds_a_poll_;
    enabled_ = --polls_left_ > 0;
    for (size_t i = 0; i < target_.size(); ++i) {
      const uint8_t wrong = cells_[first_ + i] ^ target_[i];
      if (wrong) cells_[first_ + i] ^= polls_left_ ? wrong & random_() & random_() : wrong;
    }
    if (file_ < 0) return;
    const size_t from = std::min<size_t>(first_, file_size_), end = first_ + target_.size();
    if (pwrite(file_, &cells_[from], end - from, from) != ssize_t(end - from)) fail();
    file_size_ = std::max(file_size_, end);
  }

  [[noreturn]] static void fail() {
    perror("cannot use the flash's file");
    exit(1);
  }

  std::vector<uint8_t> cells_, target_;
  std::mt19937 random_;
  int file_ = -1, polls_left_ = 0;
  size_t file_size_ = 0;
  double seconds_a_poll_ = 0;
  uint64_t bits_ = 0;
  uint32_t address_ = 0, first_ = 0;
  uint8_t in_ = 0, out_ = 0xFF, command_ = kIgnored;
  bool sck_ = false, level_ = true, enabled_ = false, failed_ = false;
};
