# More trials, ten inner folds, wider ranges and larger forests.
trials: 200
row_free: true
folds: 10
imputer: [median, regression]
fences: {none: {frequency: 3}, tukey: {}}
selector:
  none: {frequency: 6}
  lasso: {k: {low: 4, high: 48, log: true}}
  sfs: {estimator: [ridge, neighbours], k: {low: 4, high: 16}, frequency: 0.4}
  bpso: {frequency: 0.3}
  relief: {k: {low: 8, high: 200, log: true}, frequency: 0.4}
  mrmr: {k: {low: 8, high: 80, log: true}}
  anova: {k: {low: 16, high: 300, log: true}}
scaler: {standard: {frequency: 2}, robust: {}, quantile: {frequency: 2}}
classifier:
  kernel_regression:
    kernel: [gaussian, linear, laplacian, additive]
    penalty: {low: 0.01, high: 20.0, log: true}
    gamma: {low: 0.15, high: 1.0, log: true}
    relevance: [0, 2, 4]
    redundancy: [0, 1]
    transform_target: &either [false, true]
    frequency: 5
  ridge_regression:
    transform_target: *either
  elastic_regression:
    penalty: {low: 0.01, high: 0.3, log: true}
    l1_ratio: [0.1, 0.5]
    transform_target: *either
  svm_regression:
    C: {low: 0.3, high: 10.0, log: true}
    gamma: {low: 0.1, high: 1.5, log: true}
    frequency: 0.5
  regression_forest: &forest
    n_estimators: 200
    max_features: [sqrt, 30]
    min_samples_leaf: {low: 3, high: 8}
    frequency: 0.7
  extra_regression_trees: *forest
  boosted_regression:
    n_estimators: {low: 50, high: 300, log: true}
    learning_rate: {low: 0.03, high: 0.12, log: true}
    max_depth: {low: 1, high: 4}
    max_features: [sqrt, 30]
    transform_target: *either
    frequency: 2
  xgboost_regression: &booster
    n_estimators: 200
    learning_rate: {low: 0.02, high: 0.15, log: true}
    max_depth: {low: 2, high: 4}
    frequency: 0.4
  lightgbm_regression: *booster

# For the comparison. Other settings are the middle of their range.
fixed: {lasso.k: 16, sfs.k: 16, relief.k: 16, mrmr.k: 16, anova.k: 16}

# The first wins unless another beats it by more than the noise.
stacks:
  - {meta: mean, share: 0.75, per_family: 8, tolerance: 2.5}
  - {meta: mean, share: 0.1, per_family: 4}
  - {meta: ridge, share: 0.5, per_family: 3}
  - {meta: regression_forest, share: 0.25, per_family: 1}
