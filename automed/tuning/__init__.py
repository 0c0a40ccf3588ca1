"""The search: spaces, trials, studies and the estimator that runs one."""
