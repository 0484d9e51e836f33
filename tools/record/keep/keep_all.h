// Plain `record`: every event goes to the tape as it comes.
#pragma once

#include <map>

#include "tools/record/keep/keeper.h"
#include "tools/record/output/tape_output.h"

namespace calltape {

class KeepAll final : public Keeper {
 public:
  explicit KeepAll(TapeOutput& output) : output_(output) {}

  void add_packet(proto::Packet packet) override { output_.add_packet(std::move(packet)); }
  void add_chunk(const ChunkView& chunk) override;
  void add_activity(SamplingNews news) override;
  void end_process(uint64_t process, uint64_t alive_ticks) override;
  void checkpoint() override;
  TapeJob snapshot(const Present& present) override;
  void finish(bool whole) override;

 private:
  TapeOutput& output_;
  std::map<std::pair<uint64_t, uint32_t>, EventBatch> batches_;  // By process and thread.
  std::string totals_;                                           // Those of sampling that were last written.
};

}  // namespace calltape
