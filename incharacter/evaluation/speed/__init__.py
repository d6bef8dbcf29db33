"""`incharacter bench`: time the optimized code and the standard baselines in one run."""
