# A first look: fewer trials, and only the cheapest steps.
trials: 16
fences: [none, tukey]
selector:
  none: {frequency: 3}
  lasso: {k: {low: 4, high: 24, log: true}}
  mrmr: {k: {low: 8, high: 48, log: true}, frequency: 2}
scaler: [standard, quantile]
resampler: [none, class_weights]
classifier:
  svm: {C: {low: 0.3, high: 10.0, log: true}, gamma: {low: 0.1, high: 2.0, log: true}}
  knn: {n_neighbors: {low: 5, high: 40, log: true}}
  naive_bayes:
  lda: {shrinkage: {low: 0.1, high: 0.99}}
  extra_trees: {n_estimators: 50, min_samples_leaf: {low: 1, high: 5}}
  gbdt: {n_estimators: 50, max_depth: {low: 1, high: 4}}
