"""A trained model at work: the verifier, its decisions, adaptation, diarisation and the command."""
