# Drifting tones in MeerKAT's upchannelised beams, as files whose headers declare their beam.
backend: auto
output:
  directory: /var/lib/beamsift
search:
  drift:
    max_rate: 10
    snr: 10
    window_s: 360
    # Fine channels in each channel of the F-engine, if the headers have no nfpc.
    coarse_size: 131072
  masks:
    - mhz: [925, 960]
    - mhz: [1525, 1610]
inputs:
  - watch: /srv/incoming
    settle_s: 2
    # How long the beams that have arrived wait for a further one.
    wait_s: 30
http: 127.0.0.1:7180
