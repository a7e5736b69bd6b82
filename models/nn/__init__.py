"""The parts that the networks share: the text encoder, attention, and devices."""
