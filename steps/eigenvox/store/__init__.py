"""Models and enrolments on disk, and the one way to write a file."""
