# Li, Li, Lu and Huang: a particle swarm or Relief, then an SVM, naive Bayes or a tree.
# All settings are our choice. Relief keeps as many features as the paper's swarm did.
trials: 12
comparison: false
order: [fences, scaler, selector, resampler]
selector:
  bpso:
  relief: {k: 7}
classifier:
  rbf_svm: {import: "sklearn.svm:SVC"}
  gaussian_bayes: {import: "sklearn.naive_bayes:GaussianNB"}
  tree:
portfolio:
  - {selector: bpso, classifier: rbf_svm}
  - {selector: relief, classifier: rbf_svm}
  - {selector: bpso, classifier: gaussian_bayes}
  - {selector: bpso, classifier: tree}
stacks: [{meta: best}]
