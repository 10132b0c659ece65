"""The load tests that scripts/soak runs."""
