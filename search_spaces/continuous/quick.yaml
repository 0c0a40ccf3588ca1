# A first look: fewer trials, and only the cheapest steps.
trials: 12
row_free: true
comparison: false
scaler: [standard, quantile]
classifier:
  kernel_regression:
    kernel: [gaussian, linear, laplacian]
    penalty: {low: 0.1, high: 2.0, log: true}
    gamma: 0.3
    relevance: [0, 2, 4]
    frequency: 3
  ridge_regression:
  boosted_regression: {n_estimators: 50, learning_rate: 0.08, max_depth: {low: 1, high: 3}, max_features: 30}
stacks: [{meta: mean, share: 0.75, per_family: 8, tolerance: 2.5}]
