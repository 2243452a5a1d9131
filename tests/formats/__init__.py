"""Stored homes and backups, one of each released format. To add one: `python -m formats BINARY NUMBER`, in tests/."""
