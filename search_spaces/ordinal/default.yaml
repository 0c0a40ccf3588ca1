# The joint space for grades. It was chosen on the tuning tables (docs/benchmarks.md).
trials: 36
row_free: true
sampled_share: 0.333
imputer: [median, regression]
fences: {none: {frequency: 3}, tukey: {}}
selector:
  none: {frequency: 9}
  lasso: {k: {low: 4, high: 48, log: true}}
  sfs: {estimator: [ridge, neighbours], k: {low: 4, high: 16}, frequency: 0.4}
  bpso: {n_generations: 10, frequency: 0.3}
  relief: {k: {low: 8, high: 200, log: true}, frequency: 0.4}
  mrmr: {k: {low: 8, high: 80, log: true}}
  anova: {k: {low: 16, high: 300, log: true}}
scaler: {standard: {frequency: 2}, robust: {}, quantile: {frequency: 2}}
classifier:
  kernel_regression:
    kernel: [gaussian, linear, laplacian, additive]
    penalty: {low: 0.05, high: 3.0, log: true}
    gamma: {low: 0.15, high: 1.0, log: true}
    relevance: [0, 2, 4]
    redundancy: [0, 1]
    frequency: 5
  proportional_odds: {penalty: {low: 0.05, high: 10.0, log: true}}
  ridge_regression:
  elastic_regression:
    penalty: {low: 0.01, high: 0.3, log: true}
    l1_ratio: [0.1, 0.5]
  svm_regression:
    C: {low: 0.3, high: 10.0, log: true}
    gamma: {low: 0.1, high: 1.5, log: true}
    frequency: 0.5
  regression_forest: &forest
    n_estimators: 60
    max_features: [sqrt, 30]
    min_samples_leaf: {low: 3, high: 8}
    frequency: 0.7
  extra_regression_trees: *forest
  boosted_regression:
    n_estimators: 100
    learning_rate: {low: 0.03, high: 0.12, log: true}
    max_depth: {low: 1, high: 4}
    max_features: [sqrt, 30]
    frequency: 2
  xgboost_regression: &booster
    n_estimators: 60
    learning_rate: {low: 0.05, high: 0.15, log: true}
    max_depth: {low: 2, high: 4}
    frequency: 0.4
  lightgbm_regression: *booster

# Tried first, so that even the shortest search has a varied stack.
portfolio:
  - {<<: &ranks {fences: none, selector: none, scaler: quantile}, classifier: kernel_regression,
     kernel: gaussian, penalty: 0.3, gamma: 0.25, relevance: 2, redundancy: 1}
  - {<<: &plain {fences: none, selector: none, scaler: standard}, classifier: elastic_regression,
     penalty: 0.1, l1_ratio: 0.1}
  - {<<: *plain, classifier: proportional_odds, penalty: 0.5}
  - {<<: *ranks, classifier: kernel_regression,
     kernel: linear, penalty: 0.3, relevance: 4, redundancy: 0}
  - {<<: *plain, classifier: kernel_regression,
     kernel: gaussian, penalty: 0.3, gamma: 0.25, relevance: 0, redundancy: 0}
  - {<<: *ranks, classifier: kernel_regression,
     kernel: laplacian, penalty: 0.1, gamma: 0.4, relevance: 4, redundancy: 0}
  - {<<: *plain, classifier: elastic_regression, penalty: 0.05, l1_ratio: 0.5}
  - {<<: *plain, classifier: kernel_regression,
     kernel: linear, penalty: 0.3, relevance: 2, redundancy: 1}
  - {<<: *plain, classifier: boosted_regression, max_depth: 2, learning_rate: 0.07, max_features: 30}
  - {<<: *ranks, classifier: elastic_regression, penalty: 0.02, l1_ratio: 0.5}
  - {<<: *plain, classifier: kernel_regression,
     kernel: additive, penalty: 1.0, relevance: 2, redundancy: 1}
  - {<<: *plain, classifier: extra_regression_trees, max_features: 30, min_samples_leaf: 3}
  - {<<: *plain, classifier: svm_regression, C: 1.0, gamma: 0.3}
  - {<<: *plain, classifier: regression_forest, max_features: sqrt}
  - {<<: *plain, classifier: xgboost_regression, max_depth: 2}
  - {<<: *plain, classifier: lightgbm_regression, max_depth: 3}

# For the comparison. Other settings are the middle of their range.
fixed: {lasso.k: 16, sfs.k: 16, relief.k: 16, mrmr.k: 16, anova.k: 16}

# The first wins unless another beats it by more than the noise.
stacks:
  - {meta: mean, share: 0.75, per_family: 8, tolerance: 2.5}
  - {meta: mean, share: 0.1, per_family: 4}
  - {meta: ridge, share: 0.5, per_family: 3}
  - {meta: regression_forest, share: 0.25, per_family: 1}
