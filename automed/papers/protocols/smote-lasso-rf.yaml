title: SMOTE-Lasso-RF (Li and Jiao)
studied: CBIS-DDSM calcifications, 1,872 crops
dataset: cbis-ddsm
features: mammography
space: smote-lasso-rf
grid: 4
metrics: [accuracy, roc_auc, balanced_accuracy, sensitivity, specificity, ppv, npv]
compared_on: [accuracy, roc_auc, balanced_accuracy]
settings:
  lasso.import: automed.papers.selectors:PaperLasso
  lasso.alpha: null
  lasso.cv: 10
winner: {name: Best of the eight, reported: SMOTE-Lasso-RF (Li and Jiao)}
models:
  - name: SMOTE-Lasso-RF
    steps: {resampler: smote, classifier: random_forest}
    reported: SMOTE-Lasso-RF (Li and Jiao)
  - {name: SMOTE-Lasso-SVM, steps: {resampler: smote, classifier: rbf_svm}}
  - {name: SMOTE-Lasso-AdaBoost, steps: {resampler: smote, classifier: adaboost}}
  - {name: SMOTE-Lasso-GBDT, steps: {resampler: smote, classifier: gbdt}}
  - name: Lasso-RF
    steps: {resampler: none, classifier: random_forest}
    reported: Lasso-RF (Li and Jiao)
    also_reported: {"7:3 validation": {accuracy: 0.974, roc_auc: 0.684}}
  - name: Lasso-SVM
    steps: {resampler: none, classifier: rbf_svm}
    reported: Lasso-SVM (Li and Jiao)
    also_reported: {"7:3 validation": {accuracy: 0.792, roc_auc: 0.746}}
  - {name: Lasso-AdaBoost, steps: {resampler: none, classifier: adaboost}}
  - name: Lasso-GBDT
    steps: {resampler: none, classifier: gbdt}
    reported: Lasso-GBDT (Li and Jiao)
    also_reported: {"7:3 validation": {accuracy: 0.774, roc_auc: 0.722}}
protocols:
  - description: one test set of other patients, on which the best of the eight models is picked.
      The 7:3 validation splits the training rows after SMOTE, the Lasso and the grid search have
      seen them all
    official: true
    test_share: 0.17
    splits: 5
    by: patient
    before_validation: [scaler, resampler, selector]
    winner_on_test: true
    scored_on: {"": test, "7:3 validation": validation}
    validation_share: 0.3
leak_free: SMOTE and the Lasso are fitted anew in each inner fold, the penalty is chosen on real
  training rows, and the best model is picked by inner cross-validation
ours: five inner folds, accuracy as the score, and a random sample of each grid
notes:
  - The paper's "AUC" is the mean of its sensitivity and specificity, so it stands as balanced
    accuracy too. The figures of four of its models are missing from the text that we have.
