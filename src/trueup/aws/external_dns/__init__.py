"""The DNS controller behind external-dns's command line."""
