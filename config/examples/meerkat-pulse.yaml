# Single pulses in MeerKAT L-band beams, from the beamformer's SPEAD stream and from files.
backend: auto
output:
  directory: /var/lib/beamsift
search:
  pulse:
    dm_max: 5000
    snr: 8
  masks:
    - mhz: [925, 960]
    - mhz: [1525, 1610]
inputs:
  # At the telescope, list the multicast groups here, and set `interface` and `allow`.
  - spead: 127.0.0.1:7148
    allow: [127.0.0.1]
    items: {timestamp: 0x1600, beam: 0x5555, channel: 0x4103, data: 0x5556}
    beams: 6
    first_beam: 0
    channels: 1024
    heap_channels: 16
    heap_spectra: 512
    sample: int8
    fch1: 856
    foff: 0.8359375
    clock_hz: 1712e6
    timestamp_step: 268435456
    # When the digitisers were last synchronised. Every date in the logs counts from it.
    epoch_mjd: 60000
  - watch: /srv/incoming
    settle_s: 2
http: 127.0.0.1:7180
