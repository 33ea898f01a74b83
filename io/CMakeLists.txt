add_library(beamsift_io STATIC
  file.cpp
  formats/bitshuffle.cpp
  formats/dada_header.cpp
  formats/fits_file.cpp
  formats/hdf5_dataset.cpp
  formats/hdf5_header.cpp
  formats/hdf5_library.cpp
  formats/hdf5_source.cpp
  formats/intensity.cpp
  formats/open.cpp
  formats/packed_header.cpp
  formats/packed_samples.cpp
  formats/packed_source.cpp
  formats/psrfits_layout.cpp
  formats/psrfits_source.cpp
  formats/sigproc_header.cpp
  formats/sigproc_writer.cpp
  logs/beam_journal.cpp
  logs/injection_records.cpp
  logs/line_parser.cpp
  logs/log_cursor.cpp
  logs/log_files.cpp
  logs/log_pages.cpp
  logs/log_tail.cpp
  logs/logged_observation.cpp
  logs/logged_scans.cpp
  logs/observation.cpp
  logs/output_folder.cpp
  logs/records.cpp
  net/byte_feed.cpp
  net/connection.cpp
  net/http_server.cpp
  net/listener.cpp
  net/pipe_input.cpp
  net/replay.cpp
  net/tcp_sender.cpp
  spead/heap_assembler.cpp
  spead/heap_feed.cpp
  spead/heap_pool.cpp
  spead/packet.cpp
  spead/receiver.cpp
  spead/sender.cpp
  spead/sequencer.cpp
  spead/timeline.cpp
  watched_folder.cpp)
target_link_libraries(beamsift_io PUBLIC beamsift_pipeline Boost::headers nlohmann_json::nlohmann_json PkgConfig::storage
  PRIVATE simdjson::simdjson)

# What is made from the lines.
add_library(beamsift_products STATIC
  merge/broker.cpp
  merge/joint_verdict.cpp
  merge/matching.cpp
  merge/merger.cpp
  merge/publisher.cpp
  merge/shard_folders.cpp
  merge/shard_marks.cpp
  plots/figure.cpp
  plots/line_plot.cpp
  plots/overview.cpp
  plots/panels.cpp
  plots/pulse_plot.cpp
  plots/tone_plot.cpp
  products/cutout_store.cpp
  products/cutout_writer.cpp
  products/exports.cpp
  products/line_samples.cpp
  products/tables.cpp
  products/trigger.cpp
  products/voevent.cpp)
target_link_libraries(beamsift_products PUBLIC beamsift_io PRIVATE PkgConfig::cairo PkgConfig::nats)
