title: BPSO-SVM (Li, Li, Lu and Huang)
studied: private thyroid ultrasound, 245 images of 93 patients
features: thyroid
space: bpso-svm
most_rows: 2000
metrics: [accuracy, roc_auc, sensitivity, specificity]
compared_on: [accuracy, roc_auc]
settings: {bpso.import: "automed.papers.selectors:LeaveOneOutSwarm"}
models:
  - {name: BPSO-SVM, steps: {selector: bpso, classifier: rbf_svm}, reported: {accuracy: 0.982}}
  - {name: Relief-SVM, steps: {selector: relief, classifier: rbf_svm}}
  - {name: BPSO-Bayes, steps: {selector: bpso, classifier: gaussian_bayes}}
  - {name: BPSO-tree, steps: {selector: bpso, classifier: tree}}
protocols:
  - description: features selected on all images, then each image left out in turn. The paper does
      not say how it measured accuracy, so this is our inference
    before_validation: [scaler, selector]
    scored_on: {"": leave_one_out}
leak_free: features are selected within each fold, and the swarm leaves out whole patients
ours: standard scaling, all settings, and a least-squares SVM for the swarm's leave-one-out accuracy
