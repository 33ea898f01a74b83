#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "io/formats/packed_samples.hpp"
#include "io/net/feed.hpp"

namespace beamsift::io {

// An observation whose beams arrive as packed bytes, each into a ring. Writers wait for room, so nothing is
// lost, unless a beam keeps the others waiting.
class ByteFeed final : public Feed {
 public:
  struct BeamEnd {
    enum class Kind { closed, silent, broken, stopped };
    Kind kind = Kind::closed;
    std::string cause = "the next header came";
  };

  // A beam is left behind if it is silent for `wait_s` while another is ready, or if a window takes it that
  // much longer than real time.
  struct Patience {
    double wait_s = 0;
    bool while_room = false;  // but not before another beam's ring is full, which holds up its sender
  };

  // `lead_spectra` is how far ahead of the others a beam must be able to get.
  ByteFeed(const std::string& name, std::vector<PackedHeader> declared, Patience patience, Index lead_spectra,
           SpectraLost& lost);

  // The writing side, for one thread. Callbacks may run on any, and must not block.
  // Returns the bytes taken. If that is not all, `resume` is called once there is room.
  Index write(Index index, std::string_view bytes, const std::function<void()>& resume);
  // Returns why that beam is not whole, if it is not.
  std::optional<std::string> end(Index beam, const BeamEnd& how);
  // Must be called before the feed is handed on.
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
  Ending ending() override;
  void close(const std::string& error) override;
  double backlog_s() const override;

 private:
  double earlier_spectra() const override { return beams_.front().declared.earlier_spectra; }

  struct Beam {
    PackedHeader declared;
    std::unique_ptr<std::byte[]> ring;
    Index written = 0;
    Instant heard;
    std::optional<BeamEnd> end;
    Index missed = 0;      // it is not waited for again until it has this many spectra
    Index counted = 0;     // the end of the spectra that it has been counted as lacking
    Index late_until = 0;  // the end of those that it lacked before it had ended
    Index usable = 0;      // its spectra when await() returned
  };

  Index spectra_of(const Beam& beam) const { return 8 * beam.written / spectrum_bits_; }
  bool ends_inside_spectrum(const Beam& beam) const { return 8 * beam.written % spectrum_bits_ >= 8; }
  std::optional<std::string> shortfall(const Beam& beam) const;
  ByteReader reader_of(const Beam& beam) const;
  void await_slower_beams(Index end, std::unique_lock<std::mutex>& lock);

  std::optional<std::pair<const Beam*, Range>> judge_samples(Index end);
  void resume_writers();

  Index spectrum_bits_;
  Patience patience_;
  Index lead_spectra_;
  SpectraLost& lost_;
  std::optional<PackedSamples> samples_;
  std::optional<SampleSettings> unjudged_;  // while no sample has differed from the next

  std::vector<std::function<void(const std::string&)>> closed_;

  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<Beam> beams_;
  std::vector<std::function<void()>> paused_;
  std::map<Index, Instant> arrivals_;  // when the foremost beam came to have that many spectra
  Index ring_bytes_ = 0;
  Index released_ = 0;  // spectra
  Index awaited_ = 0;
  bool cancelled_ = false;
};

}  // namespace beamsift::io
