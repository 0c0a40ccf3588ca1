# More trials, ten inner folds, wider ranges and larger forests.
trials: 200
row_free: true
sampled_share: 0.333
folds: 10
imputer: [median, regression]
fences:
  none:
  tukey: {width: [1.5, 3.0]}
selector:
  none: {frequency: 6}
  lasso: {k: {low: 3, high: 80, log: true}, frequency: 1.5}
  sfs: {estimator: [ridge, neighbours], k: {low: 2, high: 24, log: true}}
  bpso: {estimator: [ridge, neighbours], n_particles: 30, n_generations: 40}
  relief: {k: {low: 2, high: 400, log: true}, iterations: [1, 4]}
  mrmr: {k: {low: 4, high: 128, log: true}, frequency: 1.5}
  anova: {k: {low: 4, high: 600, log: true}}
scaler: [standard, robust, quantile]
resampler:
  none: {frequency: 6}
  class_weights: {frequency: 6}
  over:
  under:
  smote: {neighbors: [3, 5]}
  borderline_smote:
  adasyn:
  smote_tomek:
  smote_enn:
classifier:
  additive_kernel: &kernel
    penalty: {low: 0.03, high: 30.0, log: true}
    relevance: [0, 1, 2, 4]
    redundancy: [0, 1]
    frequency: 4
  laplacian_kernel: &falling {<<: *kernel, gamma: {low: 0.2, high: 4.0, log: true}}
  gaussian_kernel: {<<: *falling, frequency: 2}
  linear_kernel: {<<: *kernel, penalty: {low: 0.001, high: 30.0, log: true}, frequency: 2}
  logistic: {C: {low: 0.001, high: 30.0, log: true}, max_iter: 300, frequency: 2}
  svm:
    C: {low: 0.1, high: 100.0, log: true}
    gamma: {low: 0.05, high: 8.0, log: true}
    kernel: [rbf, linear]
    frequency: 3
  knn: {n_neighbors: {low: 3, high: 80, log: true}, frequency: 2}
  naive_bayes: {var_smoothing: {low: 0.01, high: 3.0, log: true}}
  lda: {shrinkage: {low: 0.05, high: 0.99}}
  tree: {max_depth: {low: 2, high: 8}, min_samples_leaf: {low: 2, high: 20}, frequency: 0.3}
  random_forest: &forest
    n_estimators: 250
    max_features: [sqrt, 0.1, 0.3]
    min_samples_leaf: {low: 1, high: 10, log: true}
    frequency: 2
  extra_trees: *forest
  adaboost:
    n_estimators: 150
    learning_rate: {low: 0.05, high: 1.0, log: true}
    max_depth: {low: 1, high: 4}
    frequency: 1.5
  gbdt: &boosting
    n_estimators: 200
    learning_rate: {low: 0.02, high: 0.2, log: true}
    max_depth: {low: 1, high: 6}
    subsample: {low: 0.5, high: 1.0}
    frequency: 1.5
  xgboost: *boosting
  lightgbm: *boosting

# As in the default space.
fixed:
  {lasso.k: 10, sfs.k: 10, relief.k: 10, mrmr.k: 10, anova.k: 10, logistic.C: 1.0, svm.C: 1.0,
   svm.gamma: 1.0, smote.neighbors: 5, linear_kernel.penalty: 1.0, adaboost.max_depth: 1}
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

stacks:
  - {meta: mean, share: 0.5, per_family: 8, tolerance: 1.0}
  - {meta: mean, share: 0.1, per_family: 5}
  - {meta: mean, share: 0.03, per_family: 5}
  - {meta: logistic, share: 0.5, per_family: 3}
  - {meta: logistic, share: 0.5, per_family: 1}
  - {meta: random_forest, share: 0.5, per_family: 2}
  - {meta: svm, share: 0.5, per_family: 1}
  - {meta: tree, share: 0.5, per_family: 1}
  - {meta: random_forest, share: 1.0, per_family: 1, classifiers: svm knn random_forest xgboost}
drawn_stacks: 8
