# The layout of seticore's .hits files. The file's id, and the numbers and types of the fields, must stay as
# seticore has them. docs/voltages.md says what beamsift puts into each.
@0xb0d6956dc23c3717;

$import "/capnp/c++.capnp".namespace("beamsift::seticore");

struct Signal {
  frequency @0 :Float64;  # MHz, in the first spectrum
  index @1 :Int32;  # the fine channel of that, within its coarse channel
  driftSteps @2 :Int32;  # channels crossed, if the spectra were padded to a power of two
  driftRate @3 :Float64;  # Hz/s
  snr @4 :Float32;
  coarseChannel @5 :Int32;
  beam @6 :Int32;  # -1 for the incoherent sum, or for data without beams
  numTimesteps @7 :Int32;
  power @8 :Float32;
  incoherentPower @9 :Float32;
}

struct Filterbank {
  sourceName @0 :Text;
  fch1 @1 :Float64;  # MHz
  foff @2 :Float64;  # MHz
  tstart @3 :Float64;  # MJD
  tsamp @4 :Float64;  # s
  ra @5 :Float64;  # hours
  dec @6 :Float64;  # degrees
  telescopeId @7 :Int32;
  numTimesteps @8 :Int32;
  numChannels @9 :Int32;
  data @10 :List(Float32);  # [time][channel]
  coarseChannel @11 :Int32;
  startChannel @12 :Int32;  # of the first channel of `data`, within the coarse channel
  beam @13 :Int32;
}

struct Hit {
  signal @0 :Signal;
  filterbank @1 :Filterbank;
}
