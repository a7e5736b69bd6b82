"""Each live source and its real client library, between a local stand-in and the pipeline."""
