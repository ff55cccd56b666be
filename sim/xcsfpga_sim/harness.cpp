// A simulated board: the design behind a pseudo-terminal.
//
// Usage: harness CLOCK_HZ HOST_BAUD HEADER_BAUD HOLD_SECONDS LATENCY_SECONDS FLASH_FILE POWER_CUT
//                PIPED [+write_protected] [+verilator+...]
// FLASH_FILE may be empty. Unless POWER_CUT is 0, the program ends when the flash has been sent so
// many bytes of a save.
// The first line of stdout is the terminal's path. Unless HEADER_BAUD is 0, the second is that of
// the header's terminal. Each line on stdin is answered with the cycles simulated so far, and the
// end of stdin ends the program.
//
// Time stands still while the design is idle and the host is silent, so a slow host costs no
// simulated time. A byte from the host goes out no sooner than the latency after the design's
// latest byte, which it may be an answer to. Only USB's hold on the link goes by the wall clock.
//
// If PIPED is 1, whole bytes pass by the UART instead of through its pins. They keep a line's pace
// while that could change the core's count of cycles, and otherwise go as fast as the design allows.
//
// Replies that the host does not read are lost as on a real port: Linux holds about 4 kB, the
// bridge holds a little more, and there is no flow control.

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string>
#include <vector>

#include "Vtop.h"
#include "flash.h"
#include "verilated.h"

namespace {

// No unit rests for longer than this between the line's activity and `busy`.
constexpr int kQuietCycles = 256;
constexpr int kCyclesBetweenPolls = 512;
constexpr int kDeframerCycles = 12;
constexpr int kFastestLineCycles = 80;
constexpr int kResetCycles = 4;
constexpr size_t kMostUnsent = 1 << 16;
constexpr int kHostBuffer = 4096 - 128;
constexpr int kBridgeBuffer = 512;  // the FT231X's, which is the smallest
constexpr int kThrottledPollMs = 5;

class Sender {
 public:
  explicit Sender(double bit_cycles) : bit_cycles_(bit_cycles) {}
  void queue(uint8_t byte, uint64_t release) { waiting_.push_back({byte, release}); }
  size_t waiting() const { return waiting_.size(); }
  bool active() const { return bits_ || piping_; }
  uint64_t next_release() const { return waiting_.front().release; }

  bool line(uint64_t now) {
    if (bits_ && now >= next_edge_) {
      bits_ >>= 1;
      if (bits_) next_edge_ += bit_cycles_;
    }
    if (!bits_ && waiting() && now >= next_release()) {
      bits_ = 0x200 | waiting_.front().byte << 1;
      waiting_.pop_front();
      next_edge_ = (now < next_edge_ + 1 ? next_edge_ : now) + bit_cycles_;
    }
    return !bits_ || bits_ & 1;
  }

  bool pipe(uint64_t now, bool paced, uint8_t& byte) {
    if (!piping_) {
      if (!waiting() || now < next_release()) return false;
      slow_ = false;
    }
    slow_ |= paced;
    if (++piping_ < (slow_ ? kFastestLineCycles : kDeframerCycles)) return false;
    piping_ = 0, byte = waiting_.front().byte;
    waiting_.pop_front();
    return true;
  }

 private:
  struct Byte {
    uint8_t byte;
    uint64_t release;
  };
  std::deque<Byte> waiting_;
  double bit_cycles_, next_edge_ = 0;
  unsigned bits_ = 0;
  int piping_ = 0;
  bool slow_ = false;
};

class Receiver {
 public:
  explicit Receiver(double bit_cycles) : bit_cycles_(bit_cycles) {}
  bool active() const { return left_ != 0; }

  void watch(bool line, uint64_t now) {
    if (!left_) {
      if (!line) left_ = 9, next_sample_ = now + 1.5 * bit_cycles_;
    } else if (now >= next_sample_) {
      next_sample_ += bit_cycles_;
      if (--left_) {
        byte_ = byte_ >> 1 | line << 7;
      } else if (line) {
        take(byte_, now);
      }
    }
  }

  void take(uint8_t byte, uint64_t now) {
    if (bytes.size() < room) bytes.push_back(byte), latest = now;
  }

  std::string bytes;
  size_t room = kBridgeBuffer;
  uint64_t latest = 0;

 private:
  double bit_cycles_, next_sample_ = 0;
  int left_ = 0;
  uint8_t byte_ = 0;
};

// One UART's host: a pseudo-terminal, and the bytes on their way to and from it.
class Host {
 public:
  Host(double bit_cycles, uint64_t latency)
      : sender(bit_cycles), receiver(bit_cycles), latency_(latency) {
    master_ = posix_openpt(O_RDWR | O_NOCTTY);
    if (master_ < 0 || grantpt(master_) || unlockpt(master_)) {
      perror("cannot make a pseudo-terminal");
      exit(1);
    }
    // The other end stays open too, so that hosts can come and go.
    slave_ = open(ptsname(master_), O_RDWR | O_NOCTTY);
    termios settings;
    tcgetattr(slave_, &settings);
    cfmakeraw(&settings);
    tcsetattr(slave_, TCSANOW, &settings);
    fcntl(master_, F_SETFL, O_NONBLOCK);
    printf("%s\n", ptsname(master_));
    fflush(stdout);
  }

  bool active() const { return sender.active() || receiver.active(); }
  bool throttled() const { return !host_room_; }

  pollfd awaited() {
    int unread = 0;
    if (!receiver.bytes.empty()) ioctl(slave_, FIONREAD, &unread);
    host_room_ = std::max(kHostBuffer - unread, 0);
    const short room = sender.waiting() < kMostUnsent ? POLLIN : 0;
    return {master_, short(room | (receiver.bytes.empty() || !host_room_ ? 0 : POLLOUT)), 0};
  }

  void serve(short events) {
    if (events & POLLIN) {
      char buffer[4096];
      const ssize_t count = read(master_, buffer, sizeof buffer);
      for (ssize_t i = 0; i < count; ++i) sender.queue(buffer[i], receiver.latest + latency_);
    }
    receiver.room = host_room_ + kBridgeBuffer;
    if (events & POLLOUT) {
      const size_t size = std::min(receiver.bytes.size(), host_room_);
      const ssize_t count = write(master_, receiver.bytes.data(), size);
      if (count > 0) receiver.bytes.erase(0, count), receiver.room -= count;
    }
  }

  Sender sender;
  Receiver receiver;

 private:
  uint64_t latency_;
  int master_, slave_;
  size_t host_room_ = kHostBuffer;
};

double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void tick(Vtop& top) {
  top.clk = 0;
  top.eval();
  top.clk = 1;
  top.eval();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 9) return 2;
  const double clock_hz = atof(argv[1]), header_baud = atof(argv[3]), hold = atof(argv[4]);
  Flash flash(*argv[6] ? argv[6] : nullptr);
  const uint64_t power_cut = atoll(argv[7]);
  Verilated::commandArgs(argc, argv);
  flash.write_protected = *Verilated::commandArgsPlusMatch("write_protected");
  Vtop top;
  top.rx = top.header_rx = top.rst = 1;
  top.piped = atoi(argv[8]);
  top.overdue = 0;
  for (int cycle = 0; cycle < kResetCycles; ++cycle) tick(top);
  top.rst = 0;

  std::vector<Host> hosts = {Host(clock_hz / atof(argv[2]), atof(argv[5]) * clock_hz)};
  if (header_baud) hosts.emplace_back(clock_hz / header_baud, 0);
  Host &usb = hosts.front(), &header = hosts.back();
  uint64_t now = 0;
  int quiet = 0;
  double hold_ends = 0;
  while (true) {
    bool asleep = quiet >= kQuietCycles, throttled = false;
    pollfd files[3] = {{STDIN_FILENO, POLLIN, 0}};
    for (size_t i = 0; i < hosts.size(); ++i) {
      files[1 + i] = hosts[i].awaited();
      asleep &= !hosts[i].sender.waiting();
      throttled |= hosts[i].throttled();
    }
    poll(files, 1 + hosts.size(), !asleep ? 0 : throttled ? kThrottledPollMs : -1);
    if (files[0].revents) {
      char buffer[4096];
      const ssize_t count = read(STDIN_FILENO, buffer, sizeof buffer);
      if (count <= 0) return 0;
      for (int lines = std::count(buffer, buffer + count, '\n'); lines--;)
        printf("%llu\n", static_cast<unsigned long long>(now + flash.seconds_skipped * clock_hz));
      fflush(stdout);
    }
    uint64_t release = UINT64_MAX;
    for (size_t i = 0; i < hosts.size(); ++i) {
      hosts[i].serve(files[1 + i].revents);
      if (hosts[i].sender.waiting()) release = std::min(release, hosts[i].sender.next_release());
    }
    if (quiet >= kQuietCycles && release != UINT64_MAX) {
      now = std::max(now, release);
      quiet = 0;
    }
    const double time = wall_seconds();
    if (usb.sender.waiting() || usb.active() || (top.busy && !top.overdue && hold_ends))
      hold_ends = time + hold;
    top.overdue = time > hold_ends;
    for (int cycle = 0; cycle < kCyclesBetweenPolls && quiet < kQuietCycles; ++cycle, ++now) {
      if (top.piped) {
        top.pipe_in___05Fvalid = usb.sender.pipe(now, top.busy, top.pipe_in___05Fpayload);
        top.pipe_out___05Fready = !top.learning || now > usb.receiver.latest + kFastestLineCycles;
        if (top.pipe_out___05Fvalid && top.pipe_out___05Fready)
          usb.receiver.take(top.pipe_out___05Fpayload, now);
      } else {
        top.rx = usb.sender.line(now);
      }
      if (header_baud) top.header_rx = header.sender.line(now);
      tick(top);
      if (!top.piped) usb.receiver.watch(top.tx, now);
      if (header_baud) header.receiver.watch(top.header_tx, now);
      top.flash_cipo = flash.step(top.flash_cs_n, top.flash_sck, top.flash_copi);
      if (power_cut && flash.bytes_since_enable == power_cut) return 0;
      quiet = top.busy || usb.active() || header.active() ? 0 : quiet + 1;
    }
  }
}
