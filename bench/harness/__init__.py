"""What bench/run, bench/counts and bench/upstream share."""
