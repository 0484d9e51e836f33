#include "tools/firmware/convert.h"

#include <fmt/core.h>

#include <chrono>
#include <stdexcept>

#include "runtime/core/packet_writer.h"
#include "tools/firmware/run_writer.h"
#include "tools/firmware/source.h"

namespace calltape::firmware {
namespace {

// Gives each run of the program its part of the tape.
class Runs {
 public:
  Runs(TapeWriter& tape, const Conversion& conversion, const Program& program)
      : tape_(tape), conversion_(conversion), program_(program) {}

  void add(Send send) {
    if (send.new_run) end_run();
    if (send.build != program_.build) {
      if (send.new_run) ++foreign_runs_;
      return;
    }
    if (!run_) begin_run();
    run_->add(std::move(send));
  }

  [[nodiscard]] bool has_ended() const { return run_ && run_->has_ended(); }
  [[nodiscard]] bool are_all_foreign() const { return runs_ == 0 && foreign_runs_ != 0; }

  std::vector<std::string> finish() {
    end_run();
    if (are_all_foreign()) throw OtherBuild();
    if (runs_ == 0) {
      throw std::runtime_error(conversion_.source +
                               " holds nothing from calltape's firmware runtime. It must be what "
                               "calltape_send() or calltape_print() wrote, or a file with a binary image of "
                               "RAM after the first traced call");
    }
    if (foreign_runs_ != 0)
      warnings_.push_back(
          fmt::format("Runs of other builds than {} were left out: {}.", program_.path, foreign_runs_));
    return std::move(warnings_);
  }

 private:
  void begin_run() {
    if (runs_++ == 0) {
      tape_.begin();
    } else {
      tape_.begin_part();
    }
    run_.emplace(tape_, program_);
  }

  void end_run() {
    if (run_) unix_ns_ = run_->finish(conversion_.clock_hz, unix_ns_, warnings_);
    run_.reset();
  }

  TapeWriter& tape_;
  const Conversion& conversion_;
  const Program& program_;
  std::optional<RunWriter> run_;
  size_t runs_ = 0;
  size_t foreign_runs_ = 0;
  // Firmware has no date, so its first run is given the present one.
  uint64_t unix_ns_ = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  std::vector<std::string> warnings_;
};

void read_runs(Source& source, const Program& program, Runs& runs) {
  const bool big_endian = program.processor.big_endian;
  if (std::optional<Send> image = read_ram_image(source.whole_file(), big_endian, program.build))
    return runs.add(std::move(*image));
  SendFinder finder(big_endian, [&](Send send) { runs.add(std::move(send)); });
  for (std::string_view bytes; !(bytes = source.read()).empty();) {
    finder.add(bytes);
    // Nobody should learn only after a long recording that it is of no use.
    if (source.is_endless() && (runs.has_ended() || runs.are_all_foreign())) break;
  }
  finder.finish();
}

}  // namespace

std::vector<std::string> convert(const Conversion& conversion, const Program& program) {
  std::vector<std::string> warnings;
  try {
    replace_tape(conversion.output, [&](TapeWriter& tape) {
      Source source(conversion.source);
      Runs runs(tape, conversion, program);
      read_runs(source, program, runs);
      warnings = runs.finish();
    });
  } catch (const OtherBuild&) {
    throw std::runtime_error(
        fmt::format("{} is from another build than {}; give the ELF file that the firmware was loaded from",
                    conversion.source, program.path));
  }
  return warnings;
}

}  // namespace calltape::firmware
