# One sparse Cox model, short enough to print. --max-features replaces each range of k.
trials: 40
comparison: false
selector:
  lasso_cox: {k: {low: 1, high: 10}, frequency: 3}
  sfs: {k: {low: 1, high: 10}}
  mrmr: {k: {low: 1, high: 10}}
scaler: [standard]
classifier:
  cox: {penalty: {low: 0.05, high: 10.0, log: true}}
stacks: [{meta: best}]
signature: true
