# Single pulses in the 13 beams of the Parkes multibeam receiver, with a connection or a file for each beam.
backend: auto
output:
  directory: /var/lib/beamsift
  exports: [cand]
search:
  pulse:
    dm_max: 2000
    snr: 8
    max_width_s: 0.131
    # Heimdall's constant, so that DMs compare with earlier surveys.
    dispersion_constant: 4150
  masks:
    - mhz: [1522, 1582]
inputs:
  - tcp: 127.0.0.1:7100
  - watch: /srv/incoming
    settle_s: 2
http: 127.0.0.1:7180
