title: SFS-SVM (Lai et al.)
studied: WDBC, 569 tumours
dataset: wdbc
space: sfs-svm
metrics: [roc_auc, accuracy, sensitivity, specificity]
compared_on: [roc_auc, accuracy, sensitivity, specificity]
chose: [worst radius, worst texture, worst concavity]
settings: {sfs.import: "automed.papers.selectors:svm_forward_selector"}
models:
  - {name: SFS-SVM, steps: {selector: sfs}, reported: SFS-SVM (Lai et al.)}
  - {name: SVM, steps: {selector: none}, reported: SVM (Lai et al.)}
protocols:
  - description: one random 4:1 split of the rows, with features selected on the training part
    test_share: 0.2
    splits: 20
leak_free: the same method, with whole patients held out
ours: standard scaling, LIBSVM's default C and gamma, a stratified split, and accuracy as the
  score of forward selection
