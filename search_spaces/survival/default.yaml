# The joint space for a time to event. It was chosen on the tuning tables (docs/benchmarks.md).
trials: 33
row_free: true
sampled_share: 0.333
imputer: [median, regression]
fences: {none: {frequency: 3}, tukey: {}}
selector:
  none: {frequency: 10}
  lasso: {k: {low: 8, high: 48, log: true}, frequency: 0.5}
  lasso_cox: {k: {low: 4, high: 32, log: true}}
  sfs: {estimator: [ridge, neighbours], k: {low: 4, high: 16}, frequency: 0.4}
  bpso: {n_generations: 10, frequency: 0.3}
  relief: {k: {low: 16, high: 200, log: true}, frequency: 0.4}
  mrmr: {k: {low: 8, high: 80, log: true}}
  anova: {k: {low: 16, high: 300, log: true}}
scaler: {standard: {frequency: 2}, robust: {}, quantile: {frequency: 2}}
classifier:
  kernel_hazards:
    kernel: [additive, laplacian, gaussian, linear]
    penalty: {low: 1.0, high: 20.0, log: true}
    gamma: {low: 0.4, high: 2.0, log: true}
    relevance: [0, 1, 2]
    redundancy: [0, 1]
    early: &early [0, 1]
    frequency: 5
  cox: {penalty: {low: 0.3, high: 20.0, log: true}, early: *early}
  elastic_cox: {penalty: {low: 0.05, high: 0.5, log: true}, l1_ratio: [0.1, 0.5], frequency: 0.5}
  survival_forest:
    n_estimators: 60
    min_events_leaf: {low: 2.0, high: 10.0, log: true}
    early: *early
    frequency: 0.7
  extra_survival_trees:
    n_estimators: 60
    max_features: [sqrt, 0.15]
    min_events_leaf: {low: 1.5, high: 6.0, log: true}
    early: *early
    frequency: 0.7
  boosted_cox:
    learning_rate: {low: 0.03, high: 0.1, log: true}
    max_depth: {low: 1, high: 4}
    early: *early
    frequency: 2
  xgboost_cox:
    n_estimators: 50
    learning_rate: {low: 0.04, high: 0.12, log: true}
    max_depth: {low: 1, high: 3}
    frequency: 0.5

# Tried first, so that even the shortest search has a varied stack.
portfolio:
  - {<<: &plain {fences: none, selector: none, scaler: standard}, classifier: kernel_hazards,
     kernel: laplacian, penalty: 4.0, gamma: 1.0, relevance: 1, redundancy: 0, early: 1}
  - {<<: *plain, classifier: kernel_hazards,
     kernel: additive, penalty: 5.0, relevance: 0, redundancy: 0, early: 1}
  - {<<: &ranks {fences: none, selector: none, scaler: quantile}, classifier: kernel_hazards,
     kernel: gaussian, penalty: 4.0, gamma: 0.7, relevance: 1, redundancy: 0, early: 0}
  - {<<: *plain, classifier: boosted_cox, max_depth: 3, learning_rate: 0.04, early: 0}
  - {<<: *ranks, classifier: cox, penalty: 3.0, early: 0}
  - {<<: *ranks, classifier: kernel_hazards,
     kernel: additive, penalty: 5.0, relevance: 0, redundancy: 0, early: 0}
  - {<<: *ranks, classifier: kernel_hazards,
     kernel: laplacian, penalty: 3.0, gamma: 1.5, relevance: 1, redundancy: 1, early: 1}
  - {<<: *plain, classifier: boosted_cox, max_depth: 1, learning_rate: 0.08, early: 1}
  - {<<: *plain, classifier: cox, penalty: 1.0, early: 0}
  - {<<: *plain, classifier: survival_forest, min_events_leaf: 5.0, early: 0}
  - {<<: *ranks, classifier: kernel_hazards, kernel: gaussian, relevance: 1, early: 1}
  - {<<: *plain, classifier: kernel_hazards, kernel: additive, relevance: 1, redundancy: 1}
  - {<<: *ranks, classifier: cox, selector: lasso_cox}
  - {<<: *plain, classifier: extra_survival_trees, min_events_leaf: 3.0, early: 1}
  - {<<: *plain, classifier: xgboost_cox, max_depth: 2}
  - {<<: *ranks, classifier: elastic_cox, l1_ratio: 0.1}

# For the comparison. Other settings are the middle of their range.
fixed: {lasso.k: 16, lasso_cox.k: 16, sfs.k: 16, relief.k: 16, mrmr.k: 16, anova.k: 16}

# The first wins unless another beats it by more than the noise.
stacks:
  - {meta: mean, share: 1.0, per_family: 8, tolerance: 2.5}
  - {meta: mean, share: 0.1, per_family: 4}
  - {meta: cox, share: 0.5, per_family: 3}
