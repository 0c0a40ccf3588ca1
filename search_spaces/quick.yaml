# A first look, and cheap enough for --permutations: kernel ridge on all features or a few.
trials: 12
row_free: true
sampled_share: 0.333
comparison: false
selector:
  none: {frequency: 3}
  mrmr: {k: {low: 4, high: 48, log: true}}
scaler: [standard, quantile]
resampler: [none, class_weights]
classifier:
  additive_kernel: &kernel
    penalty: {low: 0.2, high: 10.0, log: true}
    relevance: [0, 1, 2, 4]
    redundancy: [0, 1]
  laplacian_kernel: {<<: *kernel, gamma: {low: 0.3, high: 2.5, log: true}}
  linear_kernel: {<<: *kernel, penalty: {low: 0.003, high: 20.0, log: true}}
portfolio:
  - {<<: &ranks {selector: none, scaler: quantile, resampler: none},
     classifier: laplacian_kernel, penalty: 1.0, gamma: 1.0, relevance: 1, redundancy: 1}
  - {<<: *ranks, classifier: additive_kernel, selector: mrmr, mrmr.k: 30, penalty: 2.0}
  - {<<: &plain {selector: none, scaler: standard, resampler: none},
     classifier: linear_kernel, penalty: 0.1, relevance: 0, redundancy: 0}
  - {<<: *ranks, classifier: additive_kernel, penalty: 1.5, relevance: 2, redundancy: 1}
  - {<<: *plain, classifier: laplacian_kernel, penalty: 0.5, gamma: 1.0, relevance: 0, redundancy: 0}
  - {<<: *plain, classifier: linear_kernel, selector: mrmr, mrmr.k: 8, penalty: 3.0}
  - {<<: *ranks, classifier: laplacian_kernel, selector: mrmr, mrmr.k: 15, penalty: 1.0}
  - {<<: *plain, classifier: additive_kernel, penalty: 1.0, relevance: 1, redundancy: 0}
stacks: [{meta: mean, share: 0.75, tolerance: 1.0}]
