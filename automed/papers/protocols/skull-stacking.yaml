title: Stacking for skull deformity (Zhang, Hu and Lin)
studied: private head CT of 463 children
features: cranial-paper
space: skull-stacking
metrics: [accuracy, ppv, sensitivity, f1, roc_auc]
compared_on: [accuracy]
copies: {common: 363, common_rows: 969, rare_rows: 1164}
removes_outliers: true
models:
  - name: Random-forest stack
    meta: random_forest
    reported: {accuracy: 0.984, ppv: 0.986, sensitivity: 0.979, f1: 0.982}
  - {name: Logistic stack, meta: logistic, reported: {accuracy: 0.982}}
  - {name: SVM stack, meta: svm, reported: {accuracy: 0.981}}
  - {name: Tree stack, meta: tree, reported: {accuracy: 0.981}}
  - {name: SVM, steps: {classifier: rbf_svm}, reported: {accuracy: 0.822}}
  - {name: KNN, steps: {classifier: knn}, reported: {accuracy: 0.955}}
  - {name: Random forest, steps: {classifier: random_forest}, reported: {accuracy: 0.859}}
  - {name: XGBoost, steps: {classifier: xgboost}, reported: {accuracy: 0.912}}
  - {name: Logistic regression, steps: {classifier: logistic}}
  - {name: Naive Bayes, steps: {classifier: naive_bayes}}
  - {name: LDA, steps: {classifier: lda}}
  - {name: Decision tree, steps: {classifier: tree}}
  - {name: AdaBoost, steps: {classifier: adaboost}}
protocols:
  - description: copying, Tukey's removal of outliers and quantile normalisation, then 10-fold
      cross-validation that puts copies of one head on both sides
    before_validation: [scaler]
    scored_on: {"": folds}
  - description: the same, but with all copies of a head in one fold; outliers are still never scored
    by: patient
    before_validation: [scaler]
    scored_on: {"copies in one fold": folds}
leak_free: only training heads are copied, cleaned and normalised, and every held-out head is
  scored once, outlier or not
ours: five of the nine classifiers, all settings, how a copy is thinned and turned, and fences drawn
  over both classes together
