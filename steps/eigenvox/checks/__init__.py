"""Stage 0. A check reports a fault and leaves the offender out, so what remains is the repaired data."""
