"""The default model: a causal StA-PLAN, for which a new reply costs one row of attention."""
