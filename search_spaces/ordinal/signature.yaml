# One sparse proportional-odds model, short enough to print. --max-features replaces each range of k.
trials: 40
comparison: false
selector:
  lasso: {k: {low: 1, high: 10}, frequency: 3}
  sfs: {k: {low: 1, high: 10}}
  mrmr: {k: {low: 1, high: 10}}
scaler: [standard]
classifier:
  proportional_odds: {penalty: {low: 0.01, high: 5.0, log: true}}
stacks: [{meta: best}]
signature: true
