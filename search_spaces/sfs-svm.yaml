# Lai et al.: forward selection until no feature helps, then an RBF SVM. The paper gives no C, gamma
# or scaling, so standard scaling and LIBSVM's defaults are our choice.
trials: 4
comparison: false
order: [fences, scaler, selector, resampler]
selector:
  sfs: {tol: 0.0}
  none:
classifier:
  rbf_svm: {import: "sklearn.svm:SVC"}
portfolio:
  - {selector: sfs}
  - {selector: none}
stacks: [{meta: best}]
