# One sparse logistic model, short enough to print. --max-features replaces each range of k.
trials: 40
comparison: false
selector:
  lasso: {k: {low: 1, high: 10}, frequency: 3}
  sfs: {k: {low: 1, high: 10}}
  mrmr: {k: {low: 1, high: 10}}
scaler: [standard]
classifier:
  logistic: {C: {low: 0.02, high: 10.0, log: true}, max_iter: 1000}
stacks: [{meta: best}]
signature: true
