# /usr/share/doc/beamsift has examples, and docs/configuration.md there has every key.
backend: auto
output:
  directory: /var/lib/beamsift
inputs:
  - tcp: 127.0.0.1:7100
  # - watch: /srv/incoming
http: 127.0.0.1:7180
