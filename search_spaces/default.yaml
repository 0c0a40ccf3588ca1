# The joint space. Frequencies and ranges were chosen on the tuning tables (docs/benchmarks.md).
trials: 44
row_free: true
sampled_share: 0.333
imputer: [median, regression]
fences: {none: {frequency: 3}, tukey: {}}
selector:
  none: {frequency: 9}
  lasso: {k: {low: 3, high: 48, log: true}, frequency: 1.5}
  sfs: {estimator: [ridge, neighbours], tol: 0.005, frequency: 0.5}
  bpso: {estimator: [ridge, neighbours], n_generations: 10, frequency: 0.3}
  relief: {k: {low: 2, high: 100, log: true}, iterations: 3, frequency: 0.7}
  mrmr: {k: {low: 4, high: 80, log: true}, frequency: 1.5}
  anova: {k: {low: 8, high: 300, log: true}}
scaler: {standard: {frequency: 2}, robust: {}, quantile: {frequency: 2}}
resampler:
  none: {frequency: 12}
  class_weights: {frequency: 14}
  over:
  under: {frequency: 2}
  smote:
  borderline_smote:
  adasyn:
  smote_tomek:
  smote_enn: {frequency: 0.5}
classifier:
  additive_kernel: &kernel
    penalty: {low: 0.2, high: 10.0, log: true}
    relevance: [0, 1, 2, 4]
    redundancy: [0, 1]
    frequency: 3
  laplacian_kernel: &falling
    <<: *kernel
    penalty: {low: 0.1, high: 6.0, log: true}
    gamma: {low: 0.3, high: 2.5, log: true}
  gaussian_kernel: {<<: *falling, frequency: 1}
  linear_kernel: {<<: *kernel, penalty: {low: 0.003, high: 20.0, log: true}, frequency: 1}
  logistic: {C: {low: 0.005, high: 5.0, log: true}}
  svm:
    C: {low: 0.3, high: 10.0, log: true}
    gamma: {low: 0.2, high: 3.0, log: true}
  knn: {n_neighbors: {low: 10, high: 50, log: true}}
  naive_bayes: {var_smoothing: {low: 0.1, high: 2.0, log: true}}
  lda: {shrinkage: {low: 0.1, high: 0.99}, frequency: 0.5}
  tree: {max_depth: {low: 2, high: 6}, min_samples_leaf: {low: 2, high: 10}, frequency: 0.2}
  random_forest:
    n_estimators: 60
    max_features: [sqrt, 0.1]
    min_samples_leaf: {low: 1, high: 6}
    frequency: 2
  extra_trees:
    n_estimators: 60
    max_features: [sqrt, 0.15]
    min_samples_leaf: {low: 1, high: 6}
    frequency: 2
  adaboost:
    n_estimators: 60
    learning_rate: {low: 0.1, high: 1.0, log: true}
    max_depth: {low: 1, high: 3}
    max_features: [sqrt, 30]
  gbdt:
    n_estimators: 70
    learning_rate: {low: 0.04, high: 0.3, log: true}
    max_depth: {low: 1, high: 4}
    max_features: [sqrt, 30]
    min_samples_leaf: {low: 2, high: 8}
    frequency: 2.5
  xgboost: &booster
    n_estimators: 60
    learning_rate: {low: 0.08, high: 0.25, log: true}
    max_depth: {low: 2, high: 5}
    frequency: 0.4
  lightgbm: *booster

# Tried first, so that even the shortest search has a varied stack. Kernel ridge leads: it is the
# cheapest learner, and on small tables as good as any.
portfolio:
  - {<<: &ranks {fences: none, selector: none, scaler: quantile, resampler: none},
     classifier: laplacian_kernel, penalty: 1.0, gamma: 1.0, relevance: 1, redundancy: 1}
  - {<<: *ranks, classifier: additive_kernel, penalty: 1.5, relevance: 2, redundancy: 1}
  - {<<: &plain {fences: none, selector: none, scaler: standard, resampler: none},
     classifier: linear_kernel, penalty: 0.1, relevance: 0, redundancy: 0}
  - {<<: *ranks, classifier: laplacian_kernel, penalty: 0.5, gamma: 1.0, relevance: 0, redundancy: 0}
  - {<<: *plain, classifier: additive_kernel, penalty: 1.0, relevance: 0, redundancy: 1}
  - {<<: *plain, classifier: laplacian_kernel, penalty: 2.0, gamma: 0.7, relevance: 2, redundancy: 0}
  - {<<: *ranks, classifier: additive_kernel, penalty: 3.0, relevance: 4, redundancy: 0}
  - {<<: *ranks, classifier: linear_kernel, penalty: 3.0, relevance: 1, redundancy: 1}
  - {<<: *ranks, classifier: laplacian_kernel, selector: sfs, sfs.estimator: neighbours,
     penalty: 1.0, gamma: 1.0, relevance: 0, redundancy: 0}
  - {<<: *plain, classifier: linear_kernel, selector: mrmr, mrmr.k: 8, penalty: 3.0, relevance: 1}
  - {<<: *plain, classifier: gbdt, learning_rate: 0.07, max_depth: 2, max_features: 30}
  - {<<: *plain, classifier: extra_trees, max_features: sqrt, min_samples_leaf: 2}
  - {<<: *ranks, classifier: gaussian_kernel, penalty: 1.5, gamma: 1.0, relevance: 1}
  - {<<: *plain, classifier: additive_kernel, selector: mrmr, mrmr.k: 16}
  - {<<: *plain, classifier: random_forest, resampler: class_weights, max_features: sqrt}
  - {<<: *plain, classifier: logistic, selector: lasso, lasso.k: 5, C: 1.0}

# For the pipelines below and in the comparison. Other settings are the middle of their range.
fixed:
  {lasso.k: 10, relief.k: 10, mrmr.k: 10, anova.k: 10, logistic.C: 1.0, svm.C: 1.0, svm.gamma: 1.0,
   knn.n_neighbors: 15, linear_kernel.penalty: 1.0, gbdt.max_depth: 3, adaboost.max_depth: 1,
   random_forest.min_samples_leaf: 2, extra_trees.min_samples_leaf: 2}
# The methods of the four papers on tables. Every study tries them, and the comparison shows them.
named:
  SFS-SVM: {selector: sfs, classifier: svm}
  SMOTE-Lasso-RF:
    {order: fences scaler resampler selector, resampler: smote, selector: lasso,
     classifier: random_forest}
  BPSO-SVM: {selector: bpso, classifier: svm}
  SVM-KNN-RF-XGBoost stack: {meta: random_forest}
members:
  - {<<: &fenced {fences: tukey, scaler: quantile}, classifier: svm}
  - {<<: *fenced, classifier: knn}
  - {<<: *fenced, classifier: random_forest}
  - {<<: *fenced, classifier: xgboost}
with_resamplers: [logistic, knn, random_forest, gbdt]

# The first wins unless another beats it by more than the noise.
stacks:
  - {meta: mean, share: 0.75, per_family: 10, tolerance: 1.0}
  - {meta: mean, share: 0.1, per_family: 4}
  - {meta: logistic, share: 0.5, per_family: 3}
  - {meta: random_forest, share: 0.25, per_family: 1}
  - {meta: svm, share: 0.25, per_family: 1}
  - {meta: tree, share: 0.25, per_family: 1}
  - {meta: random_forest, share: 1.0, per_family: 1, classifiers: svm knn random_forest xgboost}
drawn_stacks: 3
