# Li and Jiao: standardise, SMOTE or not, Lasso, then four classifiers over the paper's ranges.
trials: 32
comparison: false
order: [fences, scaler, resampler, selector]
resampler: [smote, none]
selector:
  # The paper's penalties go up to 10, but on standardised columns none above 0.5 keeps a feature.
  lasso: {alpha: {low: 0.001, high: 0.5, log: true}}
classifier:
  rbf_svm:
    import: sklearn.svm:SVC
    C: {low: 0.5, high: 8.0, log: true}
    gamma: {low: 0.0625, high: 2.0, log: true}
  random_forest: {n_estimators: {low: 50, high: 1200}, max_depth: {low: 5, high: 50}}
  adaboost:
    n_estimators: {low: 50, high: 1000}
    max_depth: {low: 1, high: 30}
    learning_rate: {low: 0.01, high: 1.0}
  gbdt: {max_depth: {low: 1, high: 10}, learning_rate: {low: 0.01, high: 1.0}}
stacks: [{meta: best}]
