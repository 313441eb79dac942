"""What the HTTP services share: the server, its limits, health, Prometheus series and logs."""
