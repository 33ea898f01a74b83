# Breakthrough Listen fine-resolution products from the Green Bank Telescope.
backend: auto
output:
  directory: /var/lib/beamsift
search:
  drift:
    # The fastest drift, in Hz/s, either way.
    max_rate: 4
    snr: 10
    window_s: 360
  # Frequencies that are not searched.
  masks:
    - mhz: [1200, 1340]
inputs:
  - watch: /srv/incoming
    settle_s: 2
  - tcp: 127.0.0.1:7100
http: 127.0.0.1:7180
