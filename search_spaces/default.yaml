trials: 60
fences:
  none:
  tukey:
selector:
  none: {frequency: 3}
  lasso: {k: {low: 3, high: 40, log: true}}
  sfs: {k: {low: 2, high: 12}}
  bpso:
  relief: {k: {low: 4, high: 128, log: true}}
  mrmr: {k: {low: 4, high: 64, log: true}}
  anova: {k: {low: 4, high: 256, log: true}}
scaler: [standard, robust, quantile]
resampler:
  none: {frequency: 6}
  class_weights: {frequency: 4}
  over:
  under:
  smote:
  borderline_smote:
  adasyn:
  smote_tomek:
  smote_enn:
classifier:
  logistic: {C: {low: 0.003, high: 10.0, log: true}, frequency: 3}
  svm:
    C: {low: 0.2, high: 50.0, log: true}
    gamma: {low: 0.05, high: 3.0, log: true}
    kernel: [rbf, linear]
    frequency: 4
  knn: {n_neighbors: {low: 3, high: 40, log: true}, frequency: 2}
  naive_bayes: {var_smoothing: {low: 0.01, high: 1.0, log: true}, frequency: 1}
  lda: {shrinkage: {low: 0.05, high: 0.99}, frequency: 2}
  tree: {max_depth: {low: 2, high: 6}, min_samples_leaf: {low: 2, high: 10}, frequency: 0.3}
  random_forest: {max_features: [sqrt, 0.15], min_samples_leaf: {low: 1, high: 6, log: true}, frequency: 2}
  extra_trees: {max_features: [sqrt, 0.3], min_samples_leaf: {low: 1, high: 6, log: true}, frequency: 2}
  adaboost: {n_estimators: 80, learning_rate: {low: 0.1, high: 1.0, log: true}, max_depth: [1, 2]}
  gbdt: {learning_rate: {low: 0.02, high: 0.2, log: true}, max_depth: {low: 1, high: 5}, max_features: [sqrt, 0.3], frequency: 2}
  xgboost: {learning_rate: {low: 0.03, high: 0.2, log: true}, max_depth: {low: 2, high: 5}, frequency: 0.4}
  lightgbm: {learning_rate: {low: 0.03, high: 0.2, log: true}, max_depth: {low: 2, high: 5}, frequency: 0.4}
stacks:
  - {meta: mean, share: 0.5, per_family: 8}
  - {meta: mean, share: 0.1, per_family: 4}
  - {meta: logistic, share: 0.5, per_family: 3}
  - {meta: random_forest, share: 0.5, per_family: 1}
  - {meta: svm, share: 0.5, per_family: 1}
  - {meta: tree, share: 0.5, per_family: 1}
