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
    # If the beamformer adds 4 channels into one, its channel item advances by 4 for each that it sends.
    channel_step: 1
    # When the digitisers were last synchronised. With `auto`, dates are from this machine's clock.
    epoch_mjd: auto
    # For alerts to have a position, write each target's name and position here, and reload.
    # source: J0835-4510
    # ra_deg: 128.836
    # dec_deg: -45.176
  - watch: /srv/incoming
    settle_s: 2
http: 127.0.0.1:7180
