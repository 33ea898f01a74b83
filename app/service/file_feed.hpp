#pragma once

// Presents files that are still arriving in a watched folder as one stream.

#include <deque>

#include "app/output/recogniser.hpp"
#include "io/net/feed.hpp"
#include "io/sources/placed_source.hpp"
#include "pipeline/graph/bounded_queue.hpp"

namespace beamsift::app {

// The files of one stretch of time, one for each beam; or all those of a recording of voltages, with no
// header.
struct Piece {
  Paths files;
  // The first file's header, as io::peek_header() gives it. It has no channels if the file could not be
  // opened.
  Header header;
  std::vector<Index> beam_numbers;  // as the files declare them; empty unless they were gathered as beams

  Grouping grouping() const { return beam_numbers.empty() ? Grouping::separate : Grouping::declared_beams; }
  Inputs open(const SampleSettings& settings) const {
    return {files, settings, std::ssize(files), grouping()};
  }
};
using PieceQueue = BoundedQueue<Piece>;

// An observation whose pieces are still coming, each starting where the last ended. It is searched as a
// stream, so that its candidates do not wait for its end. Only the files that are being read are open.
class FileFeed final : public io::Feed {
 public:
  // Gives the pieces that follow this observation's last piece, and that an earlier observation has searched.
  using LeadOut = std::function<std::vector<Piece>(const Piece& last)>;

  // `first` is the front one of `pieces`, opened, with data in every beam. Further pieces come from `queue`
  // until the queue is closed, and then from `lead_out`. The queue and the recogniser must outlive the feed.
  FileFeed(const Inputs& first, std::deque<Piece> pieces, PieceQueue& queue, LeadOut lead_out,
           Recogniser& recogniser);

  // Reads the first pieces, to give the observation its id. Call it before the search, which the job must
  // outlive. Throws StoppedEarly if the job is stopped meanwhile.
  void start(const Job& job);
  // The observation, with the files that have been opened so far.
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
    Index end;  // the spectrum after its last, counted from the observation's start
  };

  // Waits for the next piece, and opens it. Returns false if none follows, or if the job has been stopped.
  bool open_next();
  // Adds an opened piece to the observation, and places each beam's file at its start time.
  void take(const Inputs& inputs, Piece piece);
  // Reports any of the files that changed while it was being read.
  void check(const OpenPiece& piece);

  Inputs first_;
  std::deque<Piece> waiting_;
  PieceQueue& queue_;
  LeadOut lead_out_;
  Piece last_;
  Recogniser& recogniser_;
  const Job* job_ = nullptr;
  double start_mjd_;  // as the first piece's header states it
  std::optional<io::Observation> observation_;
  std::deque<OpenPiece> open_;
  std::vector<std::vector<PlacedSource>> placed_;  // for each beam
  Instant arrived_;
  EndReport report_;
  std::atomic<double> backlog_s_ = 0;
};

}  // namespace beamsift::app
