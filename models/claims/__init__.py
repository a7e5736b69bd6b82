"""Stories: threads that make the same claim, with their evidence and verdicts pooled."""
