#pragma once

#include <vector>

#include "pipeline/device/primitives.hpp"
#include "pipeline/pulse/plan.hpp"

namespace beamsift {

// Where one queue's arrays lie, for the beams that it follows through an observation.
struct PulseWorkspace {
  static constexpr Index kBatch = 8192;  // of erasures or series
  static constexpr Index kChunkBatch = 16384;

  // With no memory it only counts `bytes`.
  PulseWorkspace(const PulsePlan& plan, Index beams, std::byte* memory);

  // The plan's tables.
  HistoryLevel* levels;
  std::uint32_t* delays;
  RowPlace* channel_rows;
  std::vector<SumRow*> stored_rows;
  SumRow* searched_rows;
  Term* terms;

  // What is carried from span to span, and starts as zeros.
  std::uint64_t* carried;
  Index carried_words;
  std::int16_t* tails;
  std::int16_t* edges;
  RowNoise* noise;

  History history;
  int* live;

  // The first pass takes the beams a group at a time, and these have room for one group.
  Index group_beams;
  std::int16_t* rows;
  std::int16_t* coarser;
  std::uint64_t* cells;
  Index* scan;
  Survivor* survivors;

  SeriesRequest* requests;
  Index* offsets;
  SeriesSample* series;
  Erasure* erasures;

  Index bytes;
};

}  // namespace beamsift
