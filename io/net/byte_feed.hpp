#pragma once

// Carries the samples of SIGPROC or DADA streams from the thread of their connections to the search's thread.

#include <condition_variable>
#include <map>
#include <mutex>

#include "io/formats/packed_samples.hpp"
#include "io/net/feed.hpp"

namespace beamsift::io {

// An observation whose beams arrive as packed bytes. Each beam has a ring buffer. When a ring is full its
// sender is made to wait, so no samples are lost, unless one beam is so late that the others go on without
// it. The connections' thread calls write(), end() and when_closed(), and the search's thread the methods of
// Feed.
class ByteFeed final : public Feed {
 public:
  // Why a beam's bytes ended. The default is a clean end at the next header.
  struct BeamEnd {
    // The sender closed the connection, fell silent or was cut off; or beamsift is stopping.
    enum class Kind { closed, silent, broken, stopped };
    Kind kind = Kind::closed;
    std::string cause = "the next header came";  // for messages
  };

  // When the search goes on without a beam. Once another beam has the awaited spectra, a beam is left behind
  // if it stays silent for `wait_s`, or if it takes `wait_s` longer than those spectra last in real time.
  struct Patience {
    double wait_s = 0;
    bool while_room = false;  // if set, the wait also lasts until some ring is full and holds up its sender
  };

  // `declared` has one header for each beam. The rings get room for one beam to be `lead_spectra` ahead of
  // the others. Spectra that a beam lacks are counted in `lost`, which must outlive the search.
  ByteFeed(const std::string& name, std::vector<PackedHeader> declared, Patience patience, Index lead_spectra,
           SpectraLost& lost);

  // Copies as many bytes as fit into the ring of beam `index`, and returns their count. If that is not all,
  // `resume` is called once there is room. It may run on any thread, and must neither block nor call the
  // feed.
  Index write(Index index, std::string_view bytes, const std::function<void()>& resume);
  // Says that the beam gets no more bytes. Returns why the beam is incomplete, if it is.
  std::optional<std::string> end(Index beam, const BeamEnd& how);
  // Adds a callback that close() runs, on the search's thread. Call this before the feed is handed to the
  // search.
  void when_closed(std::function<void(const std::string& error)> closed) {
    closed_.push_back(std::move(closed));
  }

  Reach await(Index end) override;
  Delivery read(Index index, Region region, Rows out, ThreadPool& pool) override;
  void release(Index spectrum) override;
  void cancel() override;

  double bytes_to_hold(Index lookahead) const override;
  void hold(Index lookahead) override;
  std::optional<std::string> identify(Index spectra, const SampleSettings& settings) override;
  EndReport end_report() override;
  void close(const std::string& error) override;
  double backlog_s() const override;

 private:
  double earlier_spectra() const override { return beams_.front().declared.earlier_spectra; }

  struct Beam {
    PackedHeader declared;
    std::unique_ptr<std::byte[]> ring;
    Index written = 0;  // bytes since the start; byte n lies at n % ring_bytes_
    Instant heard;      // when bytes last came
    std::optional<BeamEnd> end;
    Index missed = 0;      // a beam that was left behind is waited for again once it has this many spectra
    Index counted = 0;     // its missing spectra before this one are in the counts already
    Index late_until = 0;  // its missing spectra before this one were late, and not past its end
    Index usable = 0;      // the spectra that it had when await() last returned
  };

  Index spectra_of(const Beam& beam) const { return 8 * beam.written / spectrum_bits_; }
  bool ends_inside_spectrum(const Beam& beam) const { return 8 * beam.written % spectrum_bits_ >= 8; }
  std::optional<std::string> shortfall(const Beam& beam) const;
  ByteReader reader_of(const Beam& beam) const;
  // One beam's samples as they were sent, before the delays of a `refdm` are put back.
  class SentSamples;
  std::vector<Gap> read_as_sent(Index index, Region region, Rows out, ThreadPool& pool);
  // The spectra that putting those delays back looks behind, and adds at the end. It is 0 for most streams.
  Index removed_delay() const;
  void await_slower_beams(Index end, std::unique_lock<std::mutex>& lock);

  std::optional<std::pair<const Beam*, Range>> judge_samples(Index end);
  void resume_writers();

  Index spectrum_bits_;
  Patience patience_;
  Index lead_spectra_;
  SpectraLost& lost_;
  // The decoder of all beams, and the settings by which it is still to be judged while all samples have been
  // equal.
  std::optional<PackedSamples> samples_;
  std::optional<SampleSettings> unjudged_;

  std::vector<std::function<void(const std::string&)>> closed_;

  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<Beam> beams_;
  std::vector<std::function<void()>> paused_;  // the `resume` of each writer that waits for room
  std::map<Index, Instant> arrivals_;          // when the foremost beam came to have that many spectra
  Index ring_bytes_ = 0;
  Index released_ = 0;  // the spectra before this one may be overwritten
  Index awaited_ = 0;   // the end of the spectra that the search last asked for
  bool cancelled_ = false;
};

}  // namespace beamsift::io
