// A simulated board: the design behind a pseudo-terminal.
//
// Usage: harness CLOCK_HZ HOST_BAUD LATENCY_SECONDS FLASH_FILE POWER_CUT PIPED [+verilator+...]
// FLASH_FILE may be empty. Unless POWER_CUT is 0, the program ends when the flash has been sent so
// many bytes of a save.
// The first line of stdout is the terminal's path. Each line on stdin is answered with the cycles
// simulated so far, and the end of stdin ends the program.
//
// Time stands still while the design is idle and the host is silent, so a slow host costs no
// simulated time. A byte from the host goes out no sooner than the latency after the design's
// latest byte, which it may be an answer to.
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
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string>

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

struct Terminal {
  int master, slave;

  int host_room() const {
    int unread = 0;
    ioctl(slave, FIONREAD, &unread);
    return std::max(kHostBuffer - unread, 0);
  }
};

Terminal open_terminal() {
  int master = posix_openpt(O_RDWR | O_NOCTTY);
  if (master < 0 || grantpt(master) || unlockpt(master)) {
    perror("cannot make a pseudo-terminal");
    exit(1);
  }
  // The other end stays open too, so that hosts can come and go.
  int slave = open(ptsname(master), O_RDWR | O_NOCTTY);
  termios settings;
  tcgetattr(slave, &settings);
  cfmakeraw(&settings);
  tcsetattr(slave, TCSANOW, &settings);
  fcntl(master, F_SETFL, O_NONBLOCK);
  return {master, slave};
}

void tick(Vtop& top) {
  top.clk = 0;
  top.eval();
  top.clk = 1;
  top.eval();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 7) return 2;
  const double clock_hz = atof(argv[1]), bit_cycles = clock_hz / atof(argv[2]);
  const uint64_t latency = atof(argv[3]) * clock_hz;
  Flash flash(*argv[4] ? argv[4] : nullptr);
  const uint64_t power_cut = atoll(argv[5]);
  Verilated::commandArgs(argc, argv);
  Vtop top;
  top.rx = top.rst = 1;
  top.piped = atoi(argv[6]);
  for (int cycle = 0; cycle < kResetCycles; ++cycle) tick(top);
  top.rst = 0;

  const Terminal terminal = open_terminal();
  printf("%s\n", ptsname(terminal.master));
  fflush(stdout);

  Sender sender(bit_cycles);
  Receiver receiver(bit_cycles);
  uint64_t now = 0;
  int quiet = 0;
  char buffer[4096];
  while (true) {
    const bool asleep = quiet >= kQuietCycles && !sender.waiting();
    const short room = sender.waiting() < kMostUnsent ? POLLIN : 0;
    const size_t host_room = receiver.bytes.empty() ? kHostBuffer : terminal.host_room();
    const short unread = receiver.bytes.empty() || !host_room ? 0 : POLLOUT;
    pollfd files[] = {{STDIN_FILENO, POLLIN, 0}, {terminal.master, short(room | unread), 0}};
    poll(files, 2, !asleep ? 0 : host_room ? -1 : kThrottledPollMs);
    if (files[0].revents) {
      const ssize_t count = read(STDIN_FILENO, buffer, sizeof buffer);
      if (count <= 0) return 0;
      for (int lines = std::count(buffer, buffer + count, '\n'); lines--;)
        printf("%llu\n", static_cast<unsigned long long>(now + flash.seconds_skipped * clock_hz));
      fflush(stdout);
    }
    if (files[1].revents & POLLIN) {
      const ssize_t count = read(terminal.master, buffer, sizeof buffer);
      for (ssize_t i = 0; i < count; ++i) sender.queue(buffer[i], receiver.latest + latency);
    }
    receiver.room = host_room + kBridgeBuffer;
    if (files[1].revents & POLLOUT) {
      const size_t size = std::min(receiver.bytes.size(), host_room);
      const ssize_t count = write(terminal.master, receiver.bytes.data(), size);
      if (count > 0) receiver.bytes.erase(0, count), receiver.room -= count;
    }
    if (quiet >= kQuietCycles && sender.waiting()) {
      now = std::max(now, sender.next_release());
      quiet = 0;
    }
    for (int cycle = 0; cycle < kCyclesBetweenPolls && quiet < kQuietCycles; ++cycle, ++now) {
      if (top.piped) {
        top.pipe_in___05Fvalid = sender.pipe(now, top.busy, top.pipe_in___05Fpayload);
        top.pipe_out___05Fready = !top.learning || now > receiver.latest + kFastestLineCycles;
        if (top.pipe_out___05Fvalid && top.pipe_out___05Fready)
          receiver.take(top.pipe_out___05Fpayload, now);
      } else {
        top.rx = sender.line(now);
      }
      tick(top);
      if (!top.piped) receiver.watch(top.tx, now);
      top.flash_cipo = flash.step(top.flash_cs_n, top.flash_sck, top.flash_copi);
      if (power_cut && flash.bytes_since_enable == power_cut) return 0;
      quiet = top.busy || sender.active() || receiver.active() ? 0 : quiet + 1;
    }
  }
}
