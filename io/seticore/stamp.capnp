# The layout of seticore's .stamps files, under the same rules as hit.capnp.
@0xb811e7262df2bb01;

$import "/capnp/c++.capnp".namespace("beamsift::seticore");

struct Stamp {
  sourceName @0 :Text;  # this and the position are the antennas' pointing
  ra @1 :Float64;  # hours
  dec @2 :Float64;  # degrees
  fch1 @3 :Float64;  # MHz
  foff @4 :Float64;  # MHz
  tstart @5 :Float64;  # Unix time
  tsamp @6 :Float64;  # s, of one FFT
  telescopeId @7 :Int32;
  numTimesteps @8 :Int32;
  numChannels @9 :Int32;
  numPolarizations @10 :Int32;
  numAntennas @11 :Int32;
  data @12 :List(Float32);  # [time][channel][polarisation][antenna][real, imaginary], uncalibrated
  seticoreVersion @13 :Text;
  coarseChannel @14 :Int32;
  fftSize @15 :Int32;
  startChannel @16 :Int32;
  signal @17 :import "hit.capnp".Signal;
  schan @18 :Int32;
  obsid @19 :Text;
}
