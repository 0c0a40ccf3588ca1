# More trials, ten inner folds, wider ranges and larger forests.
trials: 200
row_free: true
folds: 10
imputer: [median, regression]
fences: {none: {frequency: 3}, tukey: {}}
selector:
  none: {frequency: 6}
  lasso: {k: {low: 8, high: 48, log: true}, frequency: 0.5}
  lasso_cox: {k: {low: 4, high: 32, log: true}}
  sfs: {estimator: [ridge, neighbours], k: {low: 4, high: 16}, frequency: 0.4}
  bpso: {frequency: 0.3}
  relief: {k: {low: 16, high: 200, log: true}, frequency: 0.4}
  mrmr: {k: {low: 8, high: 80, log: true}}
  anova: {k: {low: 16, high: 300, log: true}}
scaler: {standard: {frequency: 2}, robust: {}, quantile: {frequency: 2}}
classifier:
  kernel_hazards:
    kernel: [additive, laplacian, gaussian, linear]
    penalty: {low: 0.1, high: 40.0, log: true}
    gamma: {low: 0.4, high: 2.0, log: true}
    relevance: [0, 1, 2]
    redundancy: [0, 1]
    early: &early [0, 1]
    frequency: 5
  cox: {penalty: {low: 0.02, high: 40.0, log: true}, early: *early}
  elastic_cox: {penalty: {low: 0.05, high: 0.5, log: true}, l1_ratio: [0.1, 0.5], frequency: 0.5}
  survival_forest:
    n_estimators: 200
    min_events_leaf: {low: 2.0, high: 10.0, log: true}
    early: *early
    frequency: 0.7
  extra_survival_trees:
    n_estimators: 200
    max_features: [sqrt, 0.15]
    min_events_leaf: {low: 1.5, high: 6.0, log: true}
    early: *early
    frequency: 0.7
  boosted_cox:
    n_estimators: {low: 50, high: 300, log: true}
    learning_rate: {low: 0.02, high: 0.1, log: true}
    max_depth: {low: 1, high: 4}
    early: *early
    frequency: 2
  xgboost_cox:
    n_estimators: 50
    learning_rate: {low: 0.04, high: 0.12, log: true}
    max_depth: {low: 1, high: 3}
    frequency: 0.5

# For the comparison. Other settings are the middle of their range.
fixed: {lasso.k: 16, lasso_cox.k: 16, sfs.k: 16, relief.k: 16, mrmr.k: 16, anova.k: 16}

# The first wins unless another beats it by more than the noise.
stacks:
  - {meta: mean, share: 1.0, per_family: 8, tolerance: 2.5}
  - {meta: mean, share: 0.1, per_family: 4}
  - {meta: cox, share: 0.5, per_family: 3}
