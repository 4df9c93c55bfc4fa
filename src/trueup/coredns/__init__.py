"""Whether CoreDNS would start and resolve with a Corefile: parse, lint, rehearse, and watch a cluster."""
