add_library(beamsift_io STATIC
  file.cpp
  formats/bitshuffle.cpp
  formats/fits_file.cpp
  formats/hdf5_dataset.cpp
  formats/hdf5_header.cpp
  formats/hdf5_library.cpp
  formats/hdf5_source.cpp
  formats/intensity.cpp
  formats/open.cpp
  formats/psrfits_layout.cpp
  formats/psrfits_source.cpp
  formats/sigproc_header.cpp
  formats/sigproc_source.cpp
  formats/sigproc_writer.cpp
  logs/output_folder.cpp
  logs/records.cpp
  watched_folder.cpp)
target_link_libraries(beamsift_io PUBLIC beamsift_pipeline Boost::headers nlohmann_json::nlohmann_json PkgConfig::storage)
