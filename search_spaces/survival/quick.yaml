# A first look: fewer trials, and only the cheapest steps.
trials: 12
row_free: true
comparison: false
scaler: [standard, quantile]
classifier:
  kernel_hazards:
    kernel: [additive, laplacian, gaussian]
    penalty: {low: 2.0, high: 12.0, log: true}
    relevance: [0, 1, 2]
    early: [0, 1]
    frequency: 3
  cox: {penalty: {low: 0.5, high: 10.0, log: true}}
  boosted_cox: {n_estimators: 50, learning_rate: 0.06, max_depth: {low: 1, high: 3}}
stacks: [{meta: mean, share: 1.0, per_family: 8, tolerance: 2.5}]
