#pragma once

#include <functional>
#include <memory>
#include <string>

#include "io/net/traffic.hpp"
#include "io/sources/overruling.hpp"
#include "pipeline/core/gap_list.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift::io {

// One observation, on its way from an input's thread to the one that searches it. That one calls hold(),
// identify() once the first spectra are there, ending() after the last, and in any case close().
class Feed : public Stream {
 public:
  struct Ending {
    std::vector<std::string> errors;
    std::vector<BeamGap> gaps;  // past its whole spectra
    bool interrupted = false;
    std::optional<PacketTraffic> traffic;
  };

  Feed(std::string name, std::vector<Header> headers)
      : name_(std::move(name)), headers_(std::move(headers)) {}

  // Of its input.
  const std::string& name() const { return name_; }
  // One for each beam, open-ended. Their sample type is known after identify().
  const std::vector<Header>& headers() const { return headers_; }
  Index beams() const final { return std::ssize(headers_); }

  // Comes first, if at all. Throws InputError if the headers are then impossible.
  void overrule(const HeaderSettings& settings) {
    for (Header& header : headers_) {
      if (settings.spectrum_s && !settings.start_mjd)
        header.start_mjd += earlier_spectra() * (*settings.spectrum_s - header.spectrum_s) / kDaySeconds;
      beamsift::overrule(header, settings);
      validate(header);
    }
  }

  // The memory that it takes to give its reader `lookahead` spectra at once, and the call that takes it.
  virtual double bytes_to_hold(Index lookahead) const = 0;
  virtual void hold(Index lookahead) = 0;
  // Returns text that tells it from other data with the same headers, if its first `spectra`, which have been
  // awaited, can. If not, it is a new observation each time.
  virtual std::optional<std::string> identify(Index /*spectra*/, const SampleSettings& /*settings*/) {
    return std::nullopt;
  }
  virtual Ending ending() = 0;
  // Frees its samples, and turns away any more. `error` is for the sender; it may be empty.
  virtual void close(const std::string& error) = 0;
  // From any thread: the seconds of data that are here and have not been awaited.
  virtual double backlog_s() const = 0;

 protected:
  // Those before its first that its start time was reckoned from.
  virtual double earlier_spectra() const { return 0; }

  std::string name_;
  std::vector<Header> headers_;
};

using FeedHandler = std::function<void(std::shared_ptr<Feed>)>;

}  // namespace beamsift::io
