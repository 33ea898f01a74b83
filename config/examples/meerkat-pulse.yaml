# Single pulses in MeerKAT L-band beams.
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
  - watch: /srv/incoming
    settle_s: 2
