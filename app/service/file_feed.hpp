#pragma once

#include <deque>

#include "app/output/recogniser.hpp"
#include "io/net/feed.hpp"
#include "io/sources/placed_source.hpp"
#include "pipeline/graph/bounded_queue.hpp"

namespace beamsift::app {

// The files of one stretch of time, one for each beam.
struct Piece {
  Paths files;
  Header
      header;  // of the first, as io::peek_header() gives it; it has no channels if that could not be opened
  std::vector<Index> beam_numbers;  // that the files declare, if they were gathered as beams

  Grouping grouping() const { return beam_numbers.empty() ? Grouping::separate : Grouping::declared_beams; }
  Inputs open(const SampleSettings& settings) const {
    return {files, settings, std::ssize(files), grouping()};
  }
};
using PieceQueue = BoundedQueue<Piece>;

// An observation whose files are still coming, each where the last one ended. It is searched as a stream is,
// so that its candidates do not wait for its end. Only the files that are being read are open.
class FileFeed final : public io::Feed {
 public:
  // Gives the pieces that were searched before and follow the last one of this.
  using LeadOut = std::function<std::vector<Piece>(const Piece& last)>;

  // `first` is the front one of `pieces`, opened, with data in every beam. Further pieces come from `queue`
  // until that is closed, and then from `lead_out`.
  FileFeed(const Inputs& first, std::deque<Piece> pieces, PieceQueue& queue, LeadOut lead_out,
           Recogniser& recogniser);

  // Comes first. The job must outlive the search.
  void start(const Job& job);
  // It has the files that have been opened so far.
  const io::Observation& observation() const { return *observation_; }

  Reach await(Index end) override;
  Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) override;
  void release(Index spectrum) override;
  void cancel() override { queue_.abort(); }

  double bytes_to_hold(Index /*lookahead*/) const override { return 0; }
  void hold(Index /*lookahead*/) override {}
  EndReport end_report() override;
  void close(const std::string& /*error*/) override { cancel(); }
  double backlog_s() const override { return backlog_s_; }

 private:
  struct OpenPiece {
    Inputs inputs;
    io::Observation observation;
    Index end;  // spectrum
  };

  // False if none follows.
  bool open_next();
  void take(const Inputs& inputs, Piece piece);
  void check(const OpenPiece& piece);

  Inputs first_;
  std::deque<Piece> waiting_;
  PieceQueue& queue_;
  LeadOut lead_out_;
  Piece last_;
  Recogniser& recogniser_;
  const Job* job_ = nullptr;
  double start_mjd_;  // as the first header states it
  std::optional<io::Observation> observation_;
  std::deque<OpenPiece> open_;
  std::vector<std::vector<PlacedSource>> placed_;  // for each beam
  Instant arrived_;
  EndReport ending_;
  std::atomic<double> backlog_s_ = 0;
};

}  // namespace beamsift::app
