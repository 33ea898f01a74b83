#pragma once

// The interface between a live input and the search of one of its observations.

#include <functional>
#include <memory>
#include <string>

#include "io/net/traffic.hpp"
#include "io/sources/overruling.hpp"
#include "pipeline/core/gap_list.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift::io {

// One observation, on its way from an input's thread to the thread that searches it.
//
// The searching thread calls, in this order: overrule() if it needs to, hold(), await() for the first
// spectra, identify(), the methods of Stream for as long as there are data, and end_report(). It calls
// close() last, whether or not the search succeeded.
class Feed : public Stream {
 public:
  // How the stream ended, for the observation's record.
  struct EndReport {
    std::vector<std::string> errors;       // why the observation is not whole
    std::vector<BeamGap> gaps;             // samples that are missing after the last whole spectrum
    bool interrupted = false;              // beamsift stopped before the sender did
    std::optional<PacketTraffic> traffic;  // only for SPEAD
  };

  Feed(std::string name, std::vector<Header> headers)
      : name_(std::move(name)), headers_(std::move(headers)) {}

  // The input's name, such as tcp://HOST:PORT.
  const std::string& name() const { return name_; }
  // One header for each beam, with kOpenEnded spectra. The sample type is known only after identify().
  const std::vector<Header>& headers() const { return headers_; }
  Index beams() const final { return std::ssize(headers_); }

  // Applies the user's settings to the headers. Throws InputError if they are then impossible.
  void overrule(const HeaderSettings& settings) {
    for (Header& header : headers_) {
      if (settings.spectrum_s && !settings.start_mjd)
        header.start_mjd += earlier_spectra() * (*settings.spectrum_s - header.spectrum_s) / kDaySeconds;
      beamsift::overrule(header, settings);
      validate(header);
    }
  }

  // The memory that the feed needs to give its reader `lookahead` spectra at once.
  virtual double bytes_to_hold(Index lookahead) const = 0;
  // Allocates that memory.
  virtual void hold(Index lookahead) = 0;
  // Settles how the samples are read, from the first `spectra`, which must have been awaited. Returns a
  // digest that tells these data from others with the same headers. If the result is empty, the data cannot
  // be recognised, and count as a new observation each time that they are sent.
  virtual std::optional<std::string> identify(Index /*spectra*/, const SampleSettings& /*settings*/) {
    return std::nullopt;
  }
  // Call this after the last spectrum has been read.
  virtual EndReport end_report() = 0;
  // Frees the samples, and refuses any more. `error` is passed to the sender if there is a way to; it is
  // empty if all went well.
  virtual void close(const std::string& error) = 0;
  // The seconds of data that have arrived and have not been awaited yet. Any thread may call this.
  virtual double backlog_s() const = 0;

 protected:
  // If the start time was calculated by adding some spectra to an earlier time, as DADA's OBS_OFFSET asks,
  // this is their count. A different length of a spectrum then moves the start.
  virtual double earlier_spectra() const { return 0; }

  std::string name_;
  std::vector<Header> headers_;
};

// Takes each new observation of an input, on that input's thread. It must not block.
using FeedHandler = std::function<void(std::shared_ptr<Feed>)>;

}  // namespace beamsift::io
