# Zhang, Hu and Lin: nine classifiers, of which the best four are stacked by four meta-learners.
# The paper names only the first four. The other five, and all settings, are our choice.
trials: 9
comparison: false
folds: 10
scaler: [quantile]
classifier:
  rbf_svm: {import: "sklearn.svm:SVC"}
  knn:
  random_forest:
  xgboost:
  logistic:
  naive_bayes:
  lda:
  tree:
  adaboost:
portfolio:
  - {classifier: rbf_svm}
  - {classifier: knn}
  - {classifier: random_forest}
  - {classifier: xgboost}
  - {classifier: logistic}
  - {classifier: naive_bayes}
  - {classifier: lda}
  - {classifier: tree}
  - {classifier: adaboost}
stacks:
  - {meta: random_forest, share: 0.44, per_family: 1}
  - {meta: logistic, share: 0.44, per_family: 1}
  - {meta: svm, share: 0.44, per_family: 1}
  - {meta: tree, share: 0.44, per_family: 1}
